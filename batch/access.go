package batch

import (
	"math"
	"reflect"
	"time"
	"unsafe"
)

// fieldPointer is the address of a field in a user's value. It stands in for
// reflection on the per-row path; BenchmarkReader and BenchmarkWriter measure it.
//
// Invariant: a fieldPointer is only made from a binding of the value's own type, and
// only used as the kind and size that the binding records. A named type has
// the layout of its underlying type.
type fieldPointer struct{ p unsafe.Pointer }

func fieldPointerOf[T any](v *T, b *binding) fieldPointer {
	return fieldPointer{unsafe.Add(unsafe.Pointer(v), b.offset)}
}

func load[V any](at fieldPointer) V { return *(*V)(at.p) }

func store[V any](at fieldPointer, v V) { *(*V)(at.p) = v }

// pointerTo returns the field as a *t.
func (at fieldPointer) pointerTo(t reflect.Type) reflect.Value { return reflect.NewAt(t, at.p) }

// follow returns what a pointer field points to, unless it is nil.
func (at fieldPointer) follow() (fieldPointer, bool) {
	p := load[unsafe.Pointer](at)
	return fieldPointer{p}, p != nil
}

func (at fieldPointer) setNil() { store[unsafe.Pointer](at, nil) }

// allocate points a pointer field at fresh memory, and returns that.
func (at fieldPointer) allocate(kind Kind) fieldPointer {
	var p unsafe.Pointer
	switch kind {
	case KindString:
		p = unsafe.Pointer(new(string))
	case KindBytes:
		p = unsafe.Pointer(new([]byte))
	case KindTime:
		p = unsafe.Pointer(new(time.Time))
	case KindDecimal:
		p = unsafe.Pointer(new(Decimal))
	default:
		p = unsafe.Pointer(new(uint64)) // holds any number or bool
	}
	store(at, p)
	return fieldPointer{p}
}

func (at fieldPointer) uint(size uintptr) uint64 {
	switch size {
	case 8:
		return load[uint64](at)
	case 4:
		return uint64(load[uint32](at))
	case 2:
		return uint64(load[uint16](at))
	default:
		return uint64(load[uint8](at))
	}
}

func (at fieldPointer) int(size uintptr) int64 { return signExtend(at.uint(size), size) }

func signExtend(v uint64, size uintptr) int64 {
	unused := (64 - 8*size) & 63
	return int64(v<<unused) >> unused
}

func (at fieldPointer) float(size uintptr) float64 {
	if size == 4 {
		return float64(load[float32](at))
	}
	return load[float64](at)
}

// setInt, setUint and setFloat report whether the value fits.
func (at fieldPointer) setInt(size uintptr, v int64) bool {
	at.setLowBytes(size, uint64(v))
	return signExtend(uint64(v), size) == v
}

func (at fieldPointer) setUint(size uintptr, v uint64) bool {
	at.setLowBytes(size, v)
	return v>>(8*size) == 0
}

func (at fieldPointer) setLowBytes(size uintptr, v uint64) {
	switch size {
	case 8:
		store(at, v)
	case 4:
		store(at, uint32(v))
	case 2:
		store(at, uint16(v))
	default:
		store(at, uint8(v))
	}
}

func (at fieldPointer) setFloat(size uintptr, v float64) bool {
	if size == 4 {
		store(at, float32(v))
		return math.IsInf(v, 0) || !math.IsInf(float64(float32(v)), 0)
	}
	store(at, v)
	return true
}
