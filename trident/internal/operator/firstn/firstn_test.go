package firstn_test

import (
	"testing"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestTiesKeepTheirOrderAndNullsComeLast(t *testing.T) {
	type named struct{ Name string }
	type scored struct {
		Name  string
		Score *int
	}
	h := tridenttest.New(t)
	in, out := tridenttest.NewInput[scored](h, 1), tridenttest.NewOutput[named]()
	topology := trident.New("best")
	topology.Stream("scores", in.Source(), format.JSON[scored]()).Shuffle().FirstN(3, "Score", trident.Descending).Project("Name").To("out", out.Sink())
	h.Start(topology)
	in.Feed(scored{"none", nil}, scored{"b", new(1)}, scored{"c", new(2)}, scored{"a", new(1)})
	in.Feed(scored{"none", nil}, scored{"d", new(-1)})
	operatortest.Equal(t, out.Rows(), []named{{"c"}, {"b"}, {"a"}, {"d"}, {"none"}})
}
