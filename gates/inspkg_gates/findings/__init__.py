"""Turns boxes, masks and maps into findings in the frame. Every family uses these tools."""
