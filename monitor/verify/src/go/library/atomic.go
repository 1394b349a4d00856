package atomic

func load[T any](at *T) T {
	step(at)
	return *at
}

func swap[T any](at *T, value T) T {
	old := load(at)
	*at = value
	return old
}

func exchange[T comparable](at *T, old, value T) bool {
	if load(at) != old {
		return false
	}
	*at = value
	return true
}

type cell[T any] struct{ value T }

func (c *cell[T]) Load() T                          { return load(&c.value) }
func (c *cell[T]) Store(value T)                    { swap(&c.value, value) }
func (c *cell[T]) Swap(value T) T                   { return swap(&c.value, value) }
func (c *cell[T]) CompareAndSwap(old, value T) bool { return exchange(&c.value, old, value) }

type Bool struct{ cell[bool] }
type Value struct{ cell[any] }
type Pointer[T any] struct{ cell[*T] }

// For each integer.

type Integer struct{ cell[integer] }

func (n *Integer) Add(delta integer) integer { return AddInteger(&n.value, delta) }
func (n *Integer) And(mask integer) integer  { return AndInteger(&n.value, mask) }
func (n *Integer) Or(mask integer) integer   { return OrInteger(&n.value, mask) }

func LoadInteger(at *integer) integer                { return load(at) }
func StoreInteger(at *integer, value integer)        { swap(at, value) }
func SwapInteger(at *integer, value integer) integer { return swap(at, value) }

func CompareAndSwapInteger(at *integer, old, value integer) bool { return exchange(at, old, value) }

func AndInteger(at *integer, mask integer) integer {
	old := load(at)
	*at = old & mask
	return old
}

func OrInteger(at *integer, mask integer) integer {
	old := load(at)
	*at = old | mask
	return old
}

func AddInteger(at *integer, delta integer) integer {
	*at = load(at) + delta
	return *at
}
