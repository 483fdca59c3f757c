package format

import (
	"errors"
	"fmt"
)

// ErrAmbiguous is the cause when a value can be read in two ways and nothing says
// which. In a CSV file it stops the job. Elsewhere the record is a dead letter.
var ErrAmbiguous = errors.New("ambiguous")

const (
	settleMark  = "set format.DecimalPoint or format.DecimalComma (--decimal-mark point or comma)"
	settleOrder = "set format.DayFirst or format.MonthFirst (--date-order dmy or mdy)"
)

// spellingError is a problem that an option bears on. Its text follows the value.
type spellingError struct{ error }

func (e spellingError) Unwrap() error { return e.error }

func ambiguity(why, settle string) error {
	return spellingError{fmt.Errorf("which is %w: %s; %s", ErrAmbiguous, why, settle)}
}

// conflict is for a value that goes against an option, or against the line that set the column's locale.
func conflict(spelling string, line int64, settle string) error {
	if line == 0 {
		return spellingError{fmt.Errorf("but the options call for %s", spelling)}
	}
	return spellingError{fmt.Errorf("but line %d was read with %s; mend one of them, or %s", line, spelling, settle)}
}
