package workload

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/galestream/gale/bench/internal/digest"
)

const campaigns, adsInCampaign = 100, 10

// Yahoo is the Yahoo streaming benchmark's events: a third are views, of 1,000 ads in 100 campaigns.
type Yahoo struct{}

// appendID appends the UUID that stands for n. Ads count up from 0, and campaigns down from -1.
func appendID(dst []byte, n int64) []byte {
	var id [16]byte
	r := randomFor(^n)
	binary.BigEndian.PutUint64(id[:], r.next())
	binary.BigEndian.PutUint64(id[8:], r.next())
	for _, part := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}

// Campaigns returns a line for each ad: its id, a space and its campaign's id.
func Campaigns() (lines []byte) {
	for ad := range int64(campaigns * adsInCampaign) {
		lines = append(appendID(append(appendID(lines, ad), ' '), -1-ad/adsInCampaign), '\n')
	}
	return lines
}

func adEvent(i int64) (ad int64, kind string, r random) {
	r = randomFor(i)
	ad, kind = r.below(campaigns*adsInCampaign), r.pick("view", "click", "purchase")
	return ad, kind, r
}

// Append implements Generator.
func (Yahoo) Append(dst []byte, i int64) []byte {
	ad, kind, r := adEvent(i)
	dst = appendID(text(dst, `{"user_id":"`), int64(r.next()))
	dst = appendID(text(dst, `","page_id":"`), int64(r.next()))
	dst = appendID(text(dst, `","ad_id":"`), ad)
	dst = text(dst, `","ad_type":"`, r.pick("banner", "modal", "sponsored-search", "mail", "mobile"), `","event_type":"`, kind)
	return append(number(number(dst, `","event_time":`, Time(i)), `,"ip_address":"192.0.2.`, r.below(256)), `"}`...)
}

// Want gives rows of a campaign and its views, in tumbling windows.
func (Yahoo) Want(read Prefix) (digest.Digest, int64) {
	type key struct{ window, campaign int64 }
	views, last := map[key]int64{}, read.lastClosed()
	for i := range read.all() {
		if ad, kind, _ := adEvent(i); kind == "view" {
			views[key{Time(i) / windowLen * windowLen, ad / adsInCampaign}]++
		}
	}
	want := digest.Digest{}
	for k, count := range views {
		if k.window <= last {
			want.Add(k.window, string(appendID(nil, -1-k.campaign)), count, 0)
		}
	}
	return want, last
}
