//go:build !amd64 || purego

package delimited

func (n *needles) classifyBlocks(text []byte, out []masks) { n.classifyWords(text, out) }

// in reports whether text holds a needle.
func (n *needles) in(text []byte) bool { return n.inBytes(text) }
