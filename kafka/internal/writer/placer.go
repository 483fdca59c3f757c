package writer

import (
	"math/rand/v2"

	"github.com/samber/lo"
	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/kafka/internal/wire"
)

// placer chooses each record's partition.
type placer struct {
	// all has every partition, and led those that have a leader, unless none has.
	all, led []int
	// turn counts the records with no key, from a random start so that writers
	// with few records do not all favour one partition.
	turn uint64
}

func (p *placer) learn(leaders []wire.Leader) {
	if p.all == nil {
		p.turn = uint64(rand.Uint32())
	}
	p.all = lo.Range(len(leaders))
	p.led = lo.Filter(p.all, func(partition, _ int) bool { return leaders[partition].Addr != "" })
	if len(p.led) == 0 {
		p.led = p.all
	}
}

// place hashes a key, even an empty one, as Java's producer does. Records with
// none go to the partitions in turn.
func (p *placer) place(key []byte) int {
	if key != nil {
		return kafkago.Murmur2Balancer{Consistent: true}.Balance(kafkago.Message{Key: key}, p.all...)
	}
	p.turn++
	return p.led[p.turn%uint64(len(p.led))]
}
