package rows

// appendKeyPart appends part i of a key that has n parts. A lone part is the
// key as it is. Several are joined by slashes, with their own slashes and
// percent signs escaped as in a URL, so different parts give different keys.
func appendKeyPart(key, part []byte, i, n int) []byte {
	if n == 1 {
		return append(key, part...)
	}
	if i > 0 {
		key = append(key, '/')
	}
	for _, c := range part {
		switch c {
		case '/':
			key = append(key, "%2F"...)
		case '%':
			key = append(key, "%25"...)
		default:
			key = append(key, c)
		}
	}
	return key
}
