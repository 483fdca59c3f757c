package ops

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"

	"github.com/galestream/gale/batch"
)

func (s *exactSum) Remove(groups []uint32, in *batch.Batch) error {
	c := in.Column(0)
	var signs int64
	for row, v := range c.Ints() {
		signs |= addTo(&s.values[groups[row]], decimal128.FromI64(v).Negate())
	}
	for row, v := range c.Uints() {
		signs |= addTo(&s.values[groups[row]], decimal128.FromU64(v).Negate())
	}
	for row, v := range c.Decimals() {
		signs |= addTo(&s.values[groups[row]], v.Negate())
	}
	markSet(s.set, groups, c)
	return overflow(signs)
}

func (s *wideSum) Remove(groups []uint32, in *batch.Batch) error {
	c := in.Column(0)
	for row, v := range c.Decimals() {
		s.values[groups[row]] = s.values[groups[row]].Sub(decimal256.FromDecimal128(v))
	}
	for row, v := range c.WideDecimals() {
		s.values[groups[row]] = s.values[groups[row]].Sub(v)
	}
	markSet(s.set, groups, c)
	return nil
}

// wholeFloatSums adds floats without rounding, so that taking one back leaves just the sum of the others.
// In plain floats, 1e20 + 1 - 1e20 is 0. Its state is the rounded sum, and the whole as bytes.
type wholeFloatSums struct {
	groups []wholeFloat
	term   big.Int
}

// wholeFloat is a sum in units of the smallest float, and the counts of the values that have no such number.
type wholeFloat struct {
	units                 big.Int
	nans, infs, minusInfs int64
}

const (
	fractionBits = 52
	// unitExponent is that of the smallest float.
	unitExponent = -1074
)

func (s *wholeFloatSums) Init(n int) { s.groups = grown(s.groups, n) }

func (s *wholeFloatSums) Size() int {
	const usualUnits = 160
	return sizeOf(s.groups) + usualUnits*len(s.groups)
}

func (s *wholeFloatSums) Load(state []*batch.Column) error { return loadByMerge(s, state) }

func (s *wholeFloatSums) Add(groups []uint32, in *batch.Batch) error {
	s.addAll(groups, in.Column(0), 1)
	return nil
}

func (s *wholeFloatSums) Remove(groups []uint32, in *batch.Batch) error {
	s.addAll(groups, in.Column(0), -1)
	return nil
}

// addAll counts on a null's slot holding zero.
func (s *wholeFloatSums) addAll(groups []uint32, c *batch.Column, sign int64) {
	for row, v := range c.Floats() {
		sum := &s.groups[groups[row]]
		switch {
		case math.IsNaN(v):
			sum.nans += sign
		case math.IsInf(v, 1):
			sum.infs += sign
		case math.IsInf(v, -1):
			sum.minusInfs += sign
		case v != 0:
			_, exponent := math.Frexp(v)
			exponent = max(exponent-fractionBits-1, unitExponent)
			s.term.SetInt64(sign * int64(math.Ldexp(v, -exponent)))
			sum.units.Add(&sum.units, s.term.Lsh(&s.term, uint(exponent-unitExponent)))
		}
	}
}

var errMalformedSum = errors.New("a stored sum is malformed")

// A stored sum is the three counts, the sign, the number of zero bits at the end of the units, and then the bits before those.
func (s *wholeFloatSums) Merge(groups []uint32, state []*batch.Column) error {
	const mostShift = 1 << 12
	for row, g := range groups {
		rest := state[1].Bytes(row)
		if len(rest) == 0 {
			continue
		}
		var numbers [5]int64
		for i := range numbers {
			n, size := binary.Varint(rest)
			if size <= 0 {
				return errMalformedSum
			}
			numbers[i] = n
			rest = rest[size:]
		}
		nans, infs, minusInfs, sign, shift := numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]
		if shift < 0 || shift > mostShift {
			return errMalformedSum
		}
		s.term.Lsh(s.term.SetBytes(rest), uint(shift))
		if sign < 0 {
			s.term.Neg(&s.term)
		}
		sum := &s.groups[g]
		sum.units.Add(&sum.units, &s.term)
		sum.nans += nans
		sum.infs += infs
		sum.minusInfs += minusInfs
	}
	return nil
}

func (s *wholeFloatSums) State() ([]*batch.Column, error) {
	rounded, wholes := batch.NewBuilder(batch.Float), batch.NewBuilder(batch.Bytes)
	var whole []byte
	for g := range s.groups {
		sum := &s.groups[g]
		rounded.AppendFloat(sum.round())
		shift := sum.units.TrailingZeroBits()
		whole = whole[:0]
		for _, n := range [...]int64{sum.nans, sum.infs, sum.minusInfs, int64(sum.units.Sign()), int64(shift)} {
			whole = binary.AppendVarint(whole, n)
		}
		wholes.AppendBytes(append(whole, s.term.Rsh(&sum.units, shift).Bytes()...))
	}
	s.groups = nil
	return []*batch.Column{rounded.Finish(), wholes.Finish()}, nil
}

func (w *wholeFloat) round() float64 {
	switch {
	case w.nans > 0 || w.infs > 0 && w.minusInfs > 0:
		return math.NaN()
	case w.infs > 0:
		return math.Inf(1)
	case w.minusInfs > 0:
		return math.Inf(-1)
	}
	var exact big.Float
	rounded, _ := exact.SetMantExp(exact.SetInt(&w.units), unitExponent).Float64()
	return rounded
}
