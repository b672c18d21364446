"""What a family is made of, and the code that several families share."""
