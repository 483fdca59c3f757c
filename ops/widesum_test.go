package ops_test

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

func TestWideSumAgreesWithBigArithmetic(t *testing.T) {
	const groups, rows = 4, 400
	random := rand.New(rand.NewPCG(1, 2))
	values := batch.NewBuilder(batch.DecimalType(batch.MaxScale))
	var want [groups]big.Int
	var into []uint32
	for row := range rows {
		// The first groups pass 128 bits, upwards and downwards, and the others keep changing their sign.
		g := row % groups
		high := random.Int64N(1 << 62)
		if g == 1 || g > 1 && random.IntN(2) == 0 {
			high = -high
		}
		v := decimal128.New(high, random.Uint64())
		values.AppendDecimal(v)
		want[g].Add(&want[g], v.BigInt())
		into = append(into, uint32(g))
	}
	column := values.Finish()
	in := batch.New(batch.Schema{{Name: "v", Type: column.Type()}}, []*batch.Column{column}, rows)
	for g, sum := range aggregate(ops.WideSum("v"), groups, into, in).WideDecimals() {
		equal(t, sum.BigInt().String(), want[g].String())
	}
}
