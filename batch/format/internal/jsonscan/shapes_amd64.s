//go:build !purego

#include "go_asm.h"
#include "textflag.h"

#define DATA  SI
#define LIMIT R14 // the last place where a record may end
#define ITEM  R8
#define ROW   R9  // counts the records matched
#define FOUND R10 // moves on by one value for each record
#define PIECE BX

// Positions in DATA. No vector is loaded from more than a byte after END.
#define END   R11 // of the record
#define AT    DI  // where the piece must start
#define START R12 // of the scalar
#define SCAN  DX  // how far the scalar has been read
#define CLASS R13

#define QUOTES      Y8
#define BACKSLASHES Y9
#define SPACES      Y10
#define DIGIT_SHIFT Y11 // makes '0' the least signed byte
#define SHIFTED_9   Y12

#define SPREAD(c, x, y) \
	MOVL         $(c), AX; \
	VMOVD        AX, x;    \
	VPBROADCASTB x, y

// COUNT_DIGITS sets CX to the number of digits at SCAN, up to 32, and ZF if there is none.
#define COUNT_DIGITS \
	VPADDB    (DATA)(SCAN*1), DIGIT_SHIFT, Y0; \
	VPCMPGTB  SHIFTED_9, Y0, Y0;               \
	VPMOVMSKB Y0, CX;                          \
	TZCNTL    CX, CX

// func matchRun(root *piece, data []byte, items []batch.Record, found *value) int
TEXT ·matchRun(SB), NOSPLIT, $0-72
	MOVQ data_base+8(FP), DATA
	MOVQ data_len+16(FP), LIMIT
	SUBQ $const_matchPadding, LIMIT
	MOVQ items_base+32(FP), ITEM
	MOVQ found+56(FP), FOUND
	XORL ROW, ROW
	SPREAD(0x22, X8, QUOTES)
	SPREAD(0x5c, X9, BACKSLASHES)
	SPREAD(0x20, X10, SPACES)
	SPREAD(0x80-0x30, X11, DIGIT_SHIFT)
	SPREAD(0x80+9, X12, SHIFTED_9)

record:
	CMPQ ROW, items_len+40(FP)
	JGE  done
	MOVL const_itemStart(ITEM), AT
	MOVL const_itemLen(ITEM), END
	CMPQ END, $const_maxRecordSize // unsigned, a tombstone's length is larger too
	JHI  done
	ADDQ AT, END
	CMPQ END, LIMIT
	JGT  done
	MOVQ root+0(FP), PIECE

piece:
	// The records were read long ago, perhaps on another core. A prefetch never faults.
	PREFETCHT0 2048(DATA)(AT*1)

	VMOVDQU   (DATA)(AT*1), Y0
	VPCMPEQB  pattern_text(PIECE), Y0, Y0
	VPMOVMSKB Y0, AX
	ANDNL     pattern_mask(PIECE), AX, AX
	JNZ       mismatch
	MOVL      pattern_size(PIECE), START
	ADDQ      AT, START
	CMPQ      START, END
	JGE       lastPiece
	CMPL      pattern_then(PIECE), $const_thenScalar
	JNE       moreText
	CMPB      (DATA)(START*1), $0x22
	JNE       number
	LEAQ      1(START), SCAN
	MOVL      $const_ASCIIString, CLASS

string:
	// Pass over up to 32 plain bytes. As signed bytes, those past ASCII are below a space.
	VMOVDQU   (DATA)(SCAN*1), Y0
	VPCMPEQB  Y0, QUOTES, Y1
	VPCMPEQB  Y0, BACKSLASHES, Y2
	VPCMPGTB  Y0, SPACES, Y0
	VPOR      Y1, Y2, Y1
	VPOR      Y0, Y1, Y0
	VPMOVMSKB Y0, AX
	TZCNTL    AX, AX
	ADDQ      AX, SCAN

character:
	CMPQ    SCAN, END
	JGE     mismatch
	MOVBLSX (DATA)(SCAN*1), AX
	INCQ    SCAN
	CMPL    AX, $0x22
	JNE     notQuote

scalar:
	CMPQ SCAN, END
	JGE  mismatch
	MOVL pattern_found(PIECE), AX
	IMUL3Q $Value__size, AX, AX
	MOVL START, Value_Start(FOUND)(AX*1)
	MOVL SCAN, Value_End(FOUND)(AX*1)
	MOVW CLASS, Value_Class(FOUND)(AX*1)
	MOVQ SCAN, AT
	MOVQ piece_next(PIECE), PIECE
	JMP  piece

number:
	MOVQ START, SCAN
	MOVL $const_ShortInteger, CLASS
	CMPB (DATA)(SCAN*1), $0x2d // -
	JEQ  negative

digits:
	// An exponent, or digits past those counted, are left to fail the next piece.
	COUNT_DIGITS
	JZ   word
	CMPB (DATA)(SCAN*1), $0x30
	JEQ  zero
	CMPL CX, $16
	JHI  long

point:
	ADDQ CX, SCAN
	CMPB (DATA)(SCAN*1), $0x2e // .
	JNE  scalar
	INCQ SCAN
	CMPQ SCAN, END
	JGE  mismatch
	COUNT_DIGITS
	JZ   mismatch
	ADDQ CX, SCAN
	MOVL $const_OtherNumber, CLASS
	JMP  scalar

lastPiece:
	JNE  mismatch
	CMPL pattern_then(PIECE), $const_thenEnd
	JNE  mismatch
	INCQ ROW
	ADDQ $const_itemSize, ITEM
	ADDQ $Value__size, FOUND
	JMP  record

moreText:
	CMPL pattern_then(PIECE), $const_thenText
	JNE  mismatch
	MOVQ START, AT
	MOVQ piece_next(PIECE), PIECE
	JMP  piece

negative:
	INCQ SCAN
	MOVL $const_OtherNumber, CLASS
	JMP  digits

zero:
	MOVL $1, CX // no digit may follow
	JMP  point

long:
	MOVL $const_OtherNumber, CLASS
	JMP  point

word:
	MOVL (DATA)(START*1), AX
	LEAQ 4(START), SCAN
	MOVL $const_Null, CLASS
	CMPL AX, $0x6c6c756e // null
	JEQ  scalar
	MOVL $const_Boolean, CLASS
	CMPL AX, $0x65757274 // true
	JEQ  scalar
	CMPL AX, $0x736c6166 // fals
	JNE  mismatch
	INCQ SCAN
	CMPB 4(DATA)(START*1), $0x65 // e
	JEQ  scalar
	JMP  mismatch

notQuote:
	CMPL  AX, $0x5c
	JEQ   escape
	CMPL  AX, $0x20
	JGE   string
	TESTL AX, AX
	JGE   mismatch // a control character
	CMPL  CLASS, $const_EscapedString
	JEQ   character
	MOVL  $const_WideString, CLASS
	JMP   character

escape:
	MOVL    $const_EscapedString, CLASS
	MOVBLZX (DATA)(SCAN*1), AX
	INCQ    SCAN
	LEAQ    ·unescaped(SB), CX
	CMPB    (CX)(AX*1), $0
	JNE     string
	CMPL    AX, $0x75 // u
	JNE     mismatch
	LEAQ    4(SCAN), CX

hex:
	MOVBLZX (DATA)(SCAN*1), AX
	SUBL    $0x30, AX
	CMPL    AX, $9
	JLS     hexDigit
	ADDL    $0x30, AX
	ORL     $0x20, AX
	SUBL    $0x61, AX // a
	CMPL    AX, $5
	JHI     mismatch

hexDigit:
	INCQ SCAN
	CMPQ SCAN, CX
	JLT  hex
	JMP  character

mismatch:
	MOVQ  piece_other(PIECE), PIECE
	TESTQ PIECE, PIECE
	JNZ   piece

done:
	VZEROUPPER
	MOVQ ROW, ret+64(FP)
	RET
