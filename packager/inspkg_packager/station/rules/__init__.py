"""What follows from a station's journal. These rules use no disk and no clock."""
