package system

// MostFiles returns how many files the process may have open, up to a million.
func MostFiles() int { return 1 << 20 }
