package aggregate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// adviceByCause has what to try for a record that fails. It goes by the words, which are all that is kept of a cause.
var adviceByCause = []struct {
	cause  *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`invalid JSON at byte \d:`), "If the input is not JSON, say what it is, as with --format csv or --format access-log"},
	{regexp.MustCompile(`found an array .*want (an object|a string|a number)`), "To count the elements of an array, pass it to --explode, or name one of them, as in items.0.sku"},
	{regexp.MustCompile(`found an object .*want (a string|a number)`), "Name a field inside the object, as in customer.id"},
	{regexp.MustCompile(`found an object .*want an array`), "--explode takes only arrays; name a field inside an object, as in customer.id"},
	{regexp.MustCompile(`found the string "\d{4}-\d\d-.*want a number`), "--min and --max take times if the field is also given as --time"},
}

// adviceFor returns "" if it has none.
func adviceFor(cause string) string {
	for _, a := range adviceByCause {
		if a.cause.MatchString(cause) {
			return a.advice
		}
	}
	return ""
}

// withAdvice adds the flag that would get past an error.
func withAdvice(ctx context.Context, err error) error {
	if missing, ok := errors.AsType[*coordinator.MissingFieldError](err); ok {
		return fmt.Errorf("%w\n%s or, if the field is only rare, pass --skip-trial", missing.Err, cmp.Or(adviceFor(err.Error()), "Check the flags"))
	}
	switch {
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return errors.New("interrupted before the table was printed in full")
	case errors.Is(err, trident.ErrWrongSchema) && exceedsScale(err.Error()):
		return fmt.Errorf("%w\n%s", err, scaleAdvice)
	case errors.Is(err, trident.ErrWrongSchema):
		return fmt.Errorf("%w\n%s, or pass --skip-trial to go on regardless", err, cmp.Or(adviceFor(err.Error()), "Check the input and the flags"))
	case errors.Is(err, trident.ErrMissedInput):
		return fmt.Errorf("%w\nPass --allow-gaps to count from here on, or read the input again after 'gale state drop --stream input'", err)
	case errors.Is(err, trident.ErrContentsChanged):
		return fmt.Errorf("%w\nA stored job keeps its --where, --explode, --zone, --sum, --min, --max, --mean, --distinct and --scale, or its table would mix two kinds of result", err)
	case errors.Is(err, kafka.ErrLost):
		return fmt.Errorf("%w\nPass --skip-lost to go on without those records", err)
	case errors.Is(err, file.ErrLost):
		return fmt.Errorf("%w\nPass --skip-lost to give up on what is gone, and to read a replaced or cut file as a new one", err)
	default:
		return err
	}
}
