"""What an operator does at a station: see its status, switch it, and use carried files."""
