//go:build !purego

package delimited

import "golang.org/x/sys/cpu"

//go:noescape
func classifyAVX2(n *needles, text *byte, out *masks, blocks int)

// inAVX2 reads up to 31 bytes past the length.
//
//go:noescape
func inAVX2(n *needles, text *byte, length int) bool

func (n *needles) classifyBlocks(text []byte, out []masks) {
	if cpu.X86.HasAVX2 {
		classifyAVX2(n, &text[0], &out[0], len(out))
	} else {
		n.classifyWords(text, out)
	}
}

// in reports whether text holds a needle.
func (n *needles) in(text []byte) bool {
	if len(text) > 0 && cap(text)-len(text) >= 32 && cpu.X86.HasAVX2 {
		return inAVX2(n, &text[0], len(text))
	}
	return n.inBytes(text)
}
