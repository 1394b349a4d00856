package maps

import "iter"

func All[M ~map[K]V, K, V any](m M) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, value := range m {
			if !yield(key, value) {
				return
			}
		}
	}
}

func Keys[M ~map[K]V, K, V any](m M) iter.Seq[K] {
	return func(yield func(K) bool) { All(m)(func(key K, _ V) bool { return yield(key) }) }
}

func Values[M ~map[K]V, K, V any](m M) iter.Seq[V] {
	return func(yield func(V) bool) { All(m)(func(_ K, value V) bool { return yield(value) }) }
}

func Copy[To, From ~map[K]V, K, V any](to To, from From) {
	for key, value := range from {
		to[key] = value
	}
}

func Clone[M ~map[K]V, K, V any](m M) M {
	if !known(m) || m == nil {
		return m
	}
	clone := make(M)
	Copy(clone, m)
	return clone
}

func DeleteFunc[M ~map[K]V, K, V any](m M, goes func(K, V) bool) {
	for key, value := range m {
		if goes(key, value) {
			delete(m, key)
		}
	}
}
