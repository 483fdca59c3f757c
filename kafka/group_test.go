package kafka

import (
	"log/slog"
	"regexp"
	"testing"

	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/trident"
)

func TestUniqueGroupFollowsTheState(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	group := func(dir string, opts ...Option) string {
		log := newLogBook()
		topology, _ := tally(b, topic, append(opts, StopAtEnd())...)
		job, err := topology.Run(deadline(t), trident.Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(log, nil))})
		must(t, err)
		must(t, job.Close())
		return regexp.MustCompile(`group=(\S+)`).FindStringSubmatch(log.with("mirroring offsets")[0])[1]
	}
	one, other := t.TempDir(), t.TempDir()
	b.Produce(topic, sales("a", 0, 2)...)
	first := group(one, UniqueGroup())
	b.Produce(topic, sales("a", 2, 5)...)
	second := group(other, UniqueGroup())
	same(t, "offsets", []int64{b.GroupOffsets(first, topic)[0], b.GroupOffsets(second, topic)[0]}, []int64{2, 5})
	same(t, "after a restart", group(one, UniqueGroup()), first)
	same(t, "without the option", group(one), "gale."+topic+".in")
}

func TestAJobWhoseStateHasNoIDKeepsItsGroup(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	j := newJob(t, b, b.Topic(1))
	b.Produce(j.topic, "a")
	j.run(UniqueGroup())
	same(t, "offsets", b.GroupOffsets(j.group(), j.topic), map[int32]int64{0: 1})
}

func TestAJobNoticesAnotherInItsGroup(t *testing.T) {
	t.Parallel()
	b := kafkatest.New(t)
	topic := b.Topic(1)
	for warnings := range 2 {
		j := newJob(t, b, topic)
		b.Produce(topic, "a", "b")
		k := j.open()
		k.take(2 + 3*warnings)
		k.commit()
		b.AwaitNoLag(j.group(), topic)
		if warnings > 0 {
			b.SetGroupOffset(j.group(), topic, 0, 1)
		}
		b.Produce(topic, "c")
		k.take(1)
		k.commit()
		k.close()
		same(t, "warnings", len(j.log.with("something else writes")), warnings)
	}
}
