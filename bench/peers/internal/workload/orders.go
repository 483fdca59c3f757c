package workload

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/bench/internal/digest"
)

// The shape of the topic of orders, and the window of its job.
const (
	OrderPartitions = 32
	OrderWindow     = time.Minute
	// OrderDisorder is the most by which an order's time is behind that of an earlier record.
	OrderDisorder = 5 * time.Second
)

const (
	shops          = 1000
	maxItems       = 7
	orderWindowLen = int64(OrderWindow / time.Millisecond)
)

// Orders is nested JSON of about 1 KB, with 1,000 records to a second. A record's key is its shop.
// Shops follow Zipf's law, so the partitions are uneven.
type Orders struct{}

// shopPartitions has the partition that Java's producer picks for each shop's key.
var shopPartitions = func() (partitions [shops]int) {
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for shop := range partitions {
		record := &kgo.Record{Key: appendShop(nil, int64(shop))}
		partitions[shop] = partitioner.Partition(record, OrderPartitions)
	}
	return partitions
}()

// appendShop appends a shop's name. With these names the odd and the even partitions have half of the
// orders each, so an engine that deals partitions out in turn to two tasks gives both the same work.
func appendShop(dst []byte, shop int64) []byte { return number(dst, "shop-", 1000+shop) }

// shopOf returns the shop of order i, and the numbers that the rest of the order is drawn from.
func shopOf(i int64) (int64, random) {
	r := randomFor(i)
	shop := r.zipf(shops)
	return shop, r
}

// An order holds those of a record's values on which the result depends.
type order struct {
	shop, time, total     int64
	status, tier, channel string
	hasCoupon             bool
	itemCount             int64
	items                 [maxItems]item
}

type item struct{ product, quantity, price int64 }

func orderAt(i int64) (order, random) {
	shop, r := shopOf(i)
	o := order{shop: shop}
	o.time = epoch + i - r.below(OrderDisorder.Milliseconds())
	o.status = r.pick("paid", "paid", "paid", "paid", "paid", "paid", "pending", "cancelled")
	o.tier = r.pick("basic", "basic", "basic", "basic", "silver", "silver", "gold", "staff")
	o.channel = r.pick("web", "web", "web", "ios", "ios", "android", "android", "test")
	o.hasCoupon = r.below(4) == 0
	o.itemCount = 1 + r.below(maxItems)
	for n := range o.itemCount {
		product := r.below(50_000)
		o.items[n] = item{product: product, quantity: max(1, r.below(5)-1), price: 199 + product*37%20_000}
		o.total += o.items[n].quantity * o.items[n].price
	}
	return o, r
}

// counts is the job's filter.
func (o *order) counts() bool {
	if o.status != "paid" || o.tier == "staff" || o.channel == "test" {
		return false
	}
	return !o.hasCoupon || slices.ContainsFunc(o.items[:o.itemCount], func(it item) bool { return it.quantity > 1 })
}

// Partition implements Keyed.
func (Orders) Partition(i int64) int {
	shop, _ := shopOf(i)
	return shopPartitions[shop]
}

// AppendKey implements Keyed.
func (Orders) AppendKey(dst []byte, i int64) []byte {
	shop, _ := shopOf(i)
	return appendShop(dst, shop)
}

// Append implements Generator.
func (Orders) Append(dst []byte, i int64) []byte {
	o, r := orderAt(i)
	dst = appendID(text(dst, `{"id":"`), i)
	dst = number(dst, `","time":`, o.time)
	dst = appendShop(text(dst, `,"shop":"`), o.shop)
	dst = text(dst, `","status":"`, o.status, `","customer":`)
	dst = appendCustomer(dst, o.tier, &r)
	separator := `,"items":[`
	for _, it := range o.items[:o.itemCount] {
		dst = appendItem(text(dst, separator), it, &r)
		separator = ","
	}
	dst = text(dst, "]")
	if o.hasCoupon {
		dst = number(dst, `,"coupon":"SAVE-`, r.below(1000))
		dst = text(dst, `"`)
	}
	if r.below(3) == 0 {
		dst = appendPhrase(text(dst, `,"note":"`), 4+r.below(12), &r)
		dst = text(dst, `"`)
	}
	dst = text(dst, `,"payment":{"method":"`, r.pick("card", "transfer", "wallet"), `","reference":"`)
	dst = appendID(dst, int64(r.next()))
	dst = appendTags(text(dst, `"},"tags":`), o.channel, &r)
	dst = text(dst, `,"currency":"`, r.pick("EUR", "USD", "GBP"))
	dst = number(dst, `","total":`, o.total)
	return text(dst, "}")
}

func appendCustomer(dst []byte, tier string, r *random) []byte {
	id := r.below(1_000_000)
	own := randomFor(-id)
	dst = number(dst, `{"id":`, id)
	dst = appendPhrase(text(dst, `,"name":"`), 2, &own)
	dst = appendPhrase(text(dst, `","email":"`), 1, &own)
	dst = text(dst, `@example.com","tier":"`, tier)
	if own.below(2) == 0 {
		dst = number(dst, `","phone":"+`, 10_000_000_000+own.below(80_000_000_000))
	}
	dst = number(dst, `","address":{"street":"`, 1+own.below(300))
	dst = appendPhrase(text(dst, " "), 2, &own)
	dst = appendPhrase(text(dst, `","city":"`), 1, &own)
	dst = number(dst, `","postcode":"`, 10_000+own.below(90_000))
	return text(dst, `","country":"`, own.pick("DE", "FR", "GB", "NL", "SE", "US"), `"}}`)
}

func appendItem(dst []byte, it item, r *random) []byte {
	own := randomFor(^it.product)
	dst = number(dst, `{"sku":"SKU-`, 100_000+it.product)
	dst = appendPhrase(text(dst, `","title":"`), 4, &own)
	dst = text(dst, `","category":"`, own.pick("books", "clothing", "electronics", "garden", "groceries", "toys"))
	dst = number(dst, `","quantity":`, it.quantity)
	dst = number(dst, `,"price":`, it.price)
	dst = text(dst, `,"tax_rate":`, own.pick("0.07", "0.19", "0.255"))
	if r.below(8) == 0 {
		dst = text(dst, `,"gift":true`)
	}
	return text(dst, "}")
}

func appendTags(dst []byte, channel string, r *random) []byte {
	dst = text(dst, "{")
	for _, name := range []string{"campaign", "experiment", "referrer", "warehouse"} {
		if r.below(2) == 0 {
			dst = appendWord(text(dst, `"`, name, `":"`), r.below(200))
			dst = text(dst, `",`)
		}
	}
	return text(dst, `"channel":"`, channel, `"}`)
}

func appendPhrase(dst []byte, words int64, r *random) []byte {
	for range words {
		dst = append(appendWord(dst, r.below(vocabulary)), ' ')
	}
	return dst[:len(dst)-1]
}

// Want gives rows of a shop, its orders that pass the filter and the sum of their totals, in tumbling windows.
// Of each span it uses only the number of records.
func (o Orders) Want(read Prefix) (digest.Digest, int64) {
	type key struct{ window, shop int64 }
	type total struct{ count, sum int64 }
	totals := map[key]total{}
	var seen, latest [OrderPartitions]int64
	for i, left := int64(0), read.Records(); left > 0; i++ {
		partition := o.Partition(i)
		if seen[partition] == read[partition].Records {
			continue
		}
		seen[partition]++
		left--
		order, _ := orderAt(i)
		latest[partition] = max(latest[partition], order.time)
		if order.counts() {
			k := key{order.time / orderWindowLen * orderWindowLen, order.shop}
			totals[k] = total{totals[k].count + 1, totals[k].sum + order.total}
		}
	}
	last := slices.Min(latest[:]) - OrderDisorder.Milliseconds() - orderWindowLen - 1
	want := digest.Digest{}
	for k, t := range totals {
		if k.window <= last {
			want.Add(k.window, string(appendShop(nil, k.shop)), t.count, t.sum)
		}
	}
	return want, last
}
