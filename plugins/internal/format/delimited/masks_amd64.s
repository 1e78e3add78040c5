//go:build !purego

#include "textflag.h"

// MASK stores the 64 bits that say where the block in Y4 and Y5 equals the needle.
#define MASK(needle, offset) \
	VPCMPEQB  needle, Y4, Y6 \
	VPCMPEQB  needle, Y5, Y7 \
	VPMOVMSKB Y6, AX         \
	VPMOVMSKB Y7, BX         \
	SHLQ      $32, BX        \
	ORQ       BX, AX         \
	MOVQ      AX, offset(DI)

// func classifyAVX2(n *needles, text *byte, out *masks, blocks int)
TEXT ·classifyAVX2(SB), NOSPLIT, $0-32
	MOVQ    n+0(FP), AX
	MOVQ    text+8(FP), SI
	MOVQ    out+16(FP), DI
	MOVQ    blocks+24(FP), CX
	VMOVDQU (AX), Y0
	VMOVDQU 32(AX), Y1
	VMOVDQU 64(AX), Y2
	VMOVDQU 96(AX), Y3

block:
	VMOVDQU (SI), Y4
	VMOVDQU 32(SI), Y5
	MASK(Y0, 0)
	MASK(Y1, 8)
	MASK(Y2, 16)
	MASK(Y3, 24)
	ADDQ    $64, SI
	ADDQ    $32, DI
	DECQ    CX
	JNZ     block
	VZEROUPPER
	RET

// func inAVX2(n *needles, text *byte, length int) bool
TEXT ·inAVX2(SB), NOSPLIT, $0-25
	MOVQ n+0(FP), AX
	MOVQ text+8(FP), SI
	MOVQ length+16(FP), CX

vector:
	VMOVDQU   (SI), Y0
	VPCMPEQB  (AX), Y0, Y1
	VPCMPEQB  32(AX), Y0, Y2
	VPCMPEQB  64(AX), Y0, Y3
	VPCMPEQB  96(AX), Y0, Y4
	VPOR      Y1, Y2, Y1
	VPOR      Y3, Y4, Y3
	VPOR      Y1, Y3, Y1
	VPMOVMSKB Y1, BX
	BTSQ      $32, BX
	BSFQ      BX, BX
	CMPQ      CX, $32
	JLE       last
	CMPQ      BX, $32
	JLT       last
	ADDQ      $32, SI
	SUBQ      $32, CX
	JMP       vector

last:
	// BX is the index of the first needle, or 32.
	CMPQ  BX, CX
	SETLT ret+24(FP)
	VZEROUPPER
	RET
