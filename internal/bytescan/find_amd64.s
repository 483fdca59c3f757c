//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define PLACES DI
#define DATA   SI
#define AT     BX
#define COUNT  DX
#define PICKS  AX // a bit for each byte of the block that is in the range
#define OUT    R8
#define LOW    Y2
#define SPAN   Y3

#define PICK(offset, to) \
	VMOVDQU   offset(DATA)(AT*1), Y0; \
	VPSUBB    LOW, Y0, Y0;             \
	VPMINUB   SPAN, Y0, Y1;            \
	VPCMPEQB  Y0, Y1, Y0;              \
	VPMOVMSKB Y0, to

// PLACE writes the first pick and drops it. It sets ZF if none is left.
#define PLACE(offset) \
	TZCNTQ PICKS, CX;       \
	ADDL   AT, CX;          \
	MOVW   CX, offset(OUT); \
	BLSRQ  PICKS, PICKS

// func findAVX2(p *Places, text []byte, low, span byte) int
TEXT ·findAVX2(SB), NOSPLIT, $0-48
	MOVQ         p+0(FP), PLACES
	MOVQ         text_base+8(FP), DATA
	MOVBLZX      low+32(FP), AX
	VMOVD        AX, X2
	VPBROADCASTB X2, LOW
	MOVBLZX      span+33(FP), AX
	VMOVD        AX, X3
	VPBROADCASTB X3, SPAN
	XORL         AT, AT
	XORL         COUNT, COUNT

block:
	PICK(0, PICKS)
	PICK(32, CX)
	SHLQ    $32, CX
	ORQ     CX, PICKS
	LEAQ    (PLACES)(COUNT*2), OUT
	POPCNTQ PICKS, CX
	ADDQ    CX, COUNT

places:
	// Four are written whether or not they exist, which costs less than finding out.
	ADDQ $8, OUT
	PLACE(-8)
	PLACE(-6)
	PLACE(-4)
	PLACE(-2)
	JNZ  places
	ADDQ $const_blockSize, AT
	CMPQ AT, text_len+16(FP)
	JLT  block
	VZEROUPPER
	MOVQ COUNT, ret+40(FP)
	RET
