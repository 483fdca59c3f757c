package coordinator

import (
	"encoding/json"
	"maps"
	"slices"
)

// MarshalJSON writes sorted pairs of bytes, because a partition's name may be a
// path that is not UTF-8, which a JSON key would change.
func (p Positions) MarshalJSON() ([]byte, error) {
	pairs := make([][2][]byte, 0, len(p))
	for _, partition := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, [2][]byte{[]byte(partition), p[partition]})
	}
	return json.Marshal(pairs)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Positions) UnmarshalJSON(data []byte) error {
	var pairs [][2][]byte
	if err := json.Unmarshal(data, &pairs); err != nil {
		return err
	}
	*p = make(Positions, len(pairs))
	for _, pair := range pairs {
		(*p)[string(pair[0])] = pair[1]
	}
	return nil
}

// wirePartition has the name as bytes, for the same reason as Positions.
type wirePartition struct {
	plainPartition
	Name []byte
}

type plainPartition Partition

// MarshalJSON keeps a name that is not UTF-8.
func (p Partition) MarshalJSON() ([]byte, error) {
	return json.Marshal(wirePartition{plainPartition(p), []byte(p.Name)})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Partition) UnmarshalJSON(data []byte) error {
	var w wirePartition
	err := json.Unmarshal(data, &w)
	*p, p.Name = Partition(w.plainPartition), string(w.Name)
	return err
}
