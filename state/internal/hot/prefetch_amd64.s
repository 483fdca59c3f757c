//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// func prefetchSlots(index []uint64, slots []uint32)
TEXT ·prefetchSlots(SB), NOSPLIT, $0-48
	MOVQ index_base+0(FP), SI
	MOVQ slots_base+24(FP), DI
	MOVQ slots_len+32(FP), CX
	JMP  more

next:
	MOVL       (DI), AX
	PREFETCHT0 (SI)(AX*8)
	ADDQ       $4, DI

more:
	DECQ CX
	JGE  next
	RET

// func prefetchStretches(arena []byte, refs []Ref, reach int)
TEXT ·prefetchStretches(SB), NOSPLIT, $0-56
	MOVQ arena_base+0(FP), SI
	MOVQ refs_base+24(FP), DI
	MOVQ refs_len+32(FP), CX
	MOVQ reach+48(FP), DX
	ADDQ SI, DX
	JMP  more

next:
	MOVL       (DI), AX
	PREFETCHT0 (SI)(AX*const_entryAlign)
	PREFETCHT0 (DX)(AX*const_entryAlign)
	ADDQ       $4, DI

more:
	DECQ CX
	JGE  next
	RET
