package manifest

// Find returns the position of a field in a file that holds one map, as "name:line:column", and whether the file
// has that field. If it has not, the position is that of the nearest thing around it.
func Find(name string, data []byte, field string) (position string, found bool) {
	_, from, err := readMap(name, data, nil)
	if err != nil {
		return name, false
	}
	at, value := from.walk(field)
	return from.file.where(at), value != nil
}
