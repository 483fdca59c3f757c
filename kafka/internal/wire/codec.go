package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/galestream/gale/kafka/internal/pool"
)

// maxResponse is far above what Gale asks for, because a broker always sends at
// least one whole record batch.
const maxResponse = 1 << 30

// api is a version of a request that this package encodes itself.
type api struct {
	key     protocol.ApiKey
	version int16
}

// firstFlexible has the version from which a request is of Kafka's "flexible" kind: lengths
// are varints, and each structure ends in tagged fields. Others are flexible in every version.
var firstFlexible = map[protocol.ApiKey]int16{protocol.Fetch: 12, protocol.Metadata: 9}

// classic reports whether lengths have a fixed width, and there are no tagged fields.
func (a api) classic() bool { return a.version < firstFlexible[a.key] }

// correlationID can be fixed, as a connection carries one request at a time and
// is closed when one fails. kafka-go counts its own up from 1.
const correlationID = 0

// request returns an encoder that holds the header of a request.
func (a api) request() *encoder {
	e := &encoder{classic: a.classic()}
	e.int32(0) // the length, which roundTrip fills in
	e.int16(int16(a.key))
	e.int16(a.version)
	e.int32(correlationID)
	e.int16(int16(len(clientID)))
	e.b = append(e.b, clientID...)
	e.noTags()
	return e
}

// roundTrip sends a request, and returns the response with a decoder of its body.
func roundTrip(conn io.ReadWriter, request *encoder) (*pool.Slice[byte], *decoder, error) {
	size, err := sendRequest(conn, request)
	if err != nil {
		return nil, nil, err
	}
	return readResponse(conn, request, size)
}

// sendRequest returns the size of the response, once that begins to arrive.
func sendRequest(conn io.ReadWriter, request *encoder) (int, error) {
	binary.BigEndian.PutUint32(request.b, uint32(len(request.b)-4))
	if _, err := conn.Write(request.b); err != nil {
		return 0, err
	}
	var header [8]byte
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size < 4 || binary.BigEndian.Uint32(header[4:]) != correlationID {
		return 0, errMalformed
	}
	if size > maxResponse {
		return 0, fmt.Errorf("a response of %d bytes is past the limit of %d", size, maxResponse)
	}
	return int(size) - 4, nil
}

func readResponse(conn io.Reader, request *encoder, size int) (*pool.Slice[byte], *decoder, error) {
	buffer := pool.Bytes.Get(size)
	if _, err := io.ReadFull(conn, buffer.S); err != nil {
		return nil, nil, err
	}
	d := &decoder{b: buffer.S, classic: request.classic}
	d.skipTags()
	return buffer, d, nil
}

type encoder struct {
	b       []byte
	classic bool
}

func (e *encoder) int8(v int8)   { e.b = append(e.b, byte(v)) }
func (e *encoder) int16(v int16) { e.b = binary.BigEndian.AppendUint16(e.b, uint16(v)) }
func (e *encoder) int32(v int32) { e.b = binary.BigEndian.AppendUint32(e.b, uint32(v)) }
func (e *encoder) int64(v int64) { e.b = binary.BigEndian.AppendUint64(e.b, uint64(v)) }
func (e *encoder) id(v TopicID)  { e.b = append(e.b, v[:]...) }

func (e *encoder) noTags() {
	if !e.classic {
		e.b = append(e.b, 0)
	}
}

func (e *encoder) string(v string) {
	if e.classic {
		e.int16(int16(len(v)))
	} else {
		e.length(len(v))
	}
	e.b = append(e.b, v...)
}

// length starts an array; -1 is null.
func (e *encoder) length(n int) {
	if e.classic {
		e.int32(int32(n))
	} else {
		e.b = binary.AppendUvarint(e.b, uint64(n+1))
	}
}

var errMalformed = errors.New("its response is malformed")

// decoder reads a response. After its first error it yields only zeros.
type decoder struct {
	b       []byte
	err     error
	classic bool
}

func (d *decoder) fail() { d.b, d.err = nil, errMalformed }

// fixed returns the next n bytes, at most 16.
func (d *decoder) fixed(n int) []byte {
	if n > len(d.b) {
		d.fail()
		return make([]byte, n)
	}
	return d.take(n)
}

func (d *decoder) take(n int) []byte {
	taken := d.b[:n:n]
	d.b = d.b[n:]
	return taken
}

func (d *decoder) bool() bool    { return d.fixed(1)[0] != 0 }
func (d *decoder) int16() int16  { return int16(binary.BigEndian.Uint16(d.fixed(2))) }
func (d *decoder) int32() int32  { return int32(binary.BigEndian.Uint32(d.fixed(4))) }
func (d *decoder) int64() int64  { return int64(binary.BigEndian.Uint64(d.fixed(8))) }
func (d *decoder) id() TopicID   { return TopicID(d.fixed(16)) }
func (d *decoder) bytes() []byte { return d.take(d.length()) }

func (d *decoder) string() string {
	if d.classic {
		return string(d.take(d.within(int(d.int16()))))
	}
	return string(d.bytes())
}

// within checks a classic length against the bytes that are left.
func (d *decoder) within(n int) int {
	if n > len(d.b) {
		d.fail()
		return 0
	}
	return max(n, 0)
}

// count reads a varint less bias, as a number of things that follow. It is never
// more than the bytes that are left.
func (d *decoder) count(bias uint64) int {
	v, n := binary.Uvarint(d.b)
	v -= min(v, bias)
	if n <= 0 || v > uint64(len(d.b)-n) {
		d.fail()
		return 0
	}
	d.b = d.b[n:]
	return int(v)
}

// length starts an array or bytes. Null counts as empty.
func (d *decoder) length() int {
	if d.classic {
		return d.within(int(d.int32()))
	}
	return d.count(1)
}

// structs calls read for each element of an array of structures.
func (d *decoder) structs(read func()) {
	for n := d.length(); n > 0 && d.err == nil; n-- {
		read()
		d.skipTags()
	}
}

// skipInt32s returns how many there were.
func (d *decoder) skipInt32s() int {
	n := d.length()
	for range n {
		d.int32()
	}
	return n
}

func (d *decoder) skipTags() { d.tags(func(uint64, []byte) {}) }

// tags calls see for each of the tagged fields that end a structure.
func (d *decoder) tags(see func(tag uint64, value []byte)) {
	if d.classic {
		return
	}
	for range d.count(0) {
		tag, n := binary.Uvarint(d.b)
		if n <= 0 {
			d.fail()
			return
		}
		d.take(n)
		see(tag, d.take(d.count(0)))
	}
}
