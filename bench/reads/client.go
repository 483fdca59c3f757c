package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

const (
	recordBytes = 512
	// lookupGap is the time between the starts of two lookups.
	lookupGap = 2 * time.Millisecond
)

type row struct{ Count, Sum int64 }

func (r row) check() error {
	if r.Count < 1 || r.Sum != r.Count*recordBytes {
		return fmt.Errorf("a read gave %+v", r)
	}
	return nil
}

type timings struct {
	Reads    int
	P50, P99 time.Duration
}

func summarise(took []time.Duration) timings {
	slices.Sort(took)
	return timings{len(took), took[len(took)/2], took[len(took)*99/100]}
}

// lookUps is the client's process. A lookup starts on time even if earlier ones are
// still under way, so a pause in the job counts against all that it delays.
func lookUps(out io.Writer, url string, keys int, span time.Duration) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}
	took := make([]time.Duration, max(1, span/lookupGap))
	errs, began := make(chan error, len(took)), time.Now()
	for i := range took {
		time.Sleep(time.Until(began.Add(time.Duration(i) * lookupGap)))
		go func() {
			start := time.Now()
			err := lookUp(client, url+"/api/tables/users?key="+user(rand.IntN(keys)))
			took[i] = time.Since(start)
			errs <- err
		}()
	}
	for range took {
		if err := <-errs; err != nil {
			return err
		}
	}
	return json.NewEncoder(out).Encode(summarise(took))
}

func lookUp(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	var answer struct{ Rows []row }
	if err = errors.Join(err, response.Body.Close(), json.Unmarshal(body, &answer)); err != nil || len(answer.Rows) != 1 {
		return errors.Join(fmt.Errorf("%s: %s", url, body), err)
	}
	return answer.Rows[0].check()
}
