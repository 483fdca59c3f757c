package batch

// Currency is a sighting of a currency's sign or code in a column of numbers.
type Currency struct {
	Column string `json:"column"`
	// Name is the same for all spellings of one currency.
	Name string `json:"name"`
	// Partition and Offset say which record had it.
	Partition string `json:"partition"`
	Offset    int64  `json:"offset"`
}
