package exact

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// randomNumber has few kinds of digit, so that equal numbers and exact halves are common.
func randomNumber(r *rand.Rand, longest int) (text string, value *big.Rat) {
	digits := func() string {
		return string(lo.Times(1+r.IntN(longest), func(int) byte { return "000459"[r.IntN(6)] }))
	}
	text = []string{"", "-"}[r.IntN(2)] + digits()
	if r.IntN(3) > 0 {
		text += "." + digits()
	}
	if r.IntN(2) == 0 {
		text += fmt.Sprintf("%c%+d", "eE"[r.IntN(2)], r.IntN(4*longest)-2*longest)
	}
	return text, lo.Must(new(big.Rat).SetString(text))
}

func TestEqualNumbersAndNoOthersShareASpelling(t *testing.T) {
	r, spellings := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for i := range 20_000 {
		text, value := randomNumber(r, []int{2, 3, 90}[i%3])
		got := string(AppendCanonical(nil, []byte(text)))
		if back := lo.Must(new(big.Rat).SetString(got)); back.Cmp(value) != 0 {
			t.Fatalf("%s is spelt %s", text, got)
		}
		if other, ok := spellings[value.String()]; ok && other != got {
			t.Fatalf("%s is spelt %s, and an equal number %s", text, got, other)
		}
		spellings[value.String()] = got
	}
	for text, want := range map[string]string{
		"200.0": "200", "2e2": "200", "-0.0": "0", "0.50": "0.5", "5E-3": "0.005", "12345678901234567890123": "12345678901234567890123",
		"1.5e201": "15e200", "1e99999999999999999999": "1e99999999999999999999",
	} {
		if got := string(AppendCanonical(nil, []byte(text))); got != want {
			t.Errorf("%s is spelt %s, want %s", text, got, want)
		}
	}
}

func TestRoundAtAgreesWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 20_000 {
		text, value := randomNumber(r, []int{4, 12, 45}[i%3])
		scale := r.IntN(WideScale + 1)
		want := lo.Must(new(big.Int).SetString(strings.Replace(value.FloatString(scale), ".", "", 1), 10))
		got, err := RoundAt([]byte(text), scale)
		if tooLong := len(new(big.Int).Abs(want).String()) > MaxDigits; tooLong != errors.Is(err, ErrRange) || !tooLong && got.BigInt().Cmp(want) != 0 {
			t.Fatalf("%s at scale %d is %v, %v; want %v", text, scale, got.BigInt(), err, want)
		}
	}
}
