package slices

import "iter"

func IndexFunc[S ~[]E, E any](s S, matches func(E) bool) int {
	for at, element := range s {
		if matches(element) {
			return at
		}
	}
	return -1
}

func Index[S ~[]E, E any](s S, wanted E) int {
	if !known(s) || !known(wanted) {
		return unknown
	}
	return IndexFunc(s, func(element E) bool { return element == wanted })
}

func Contains[S ~[]E, E any](s S, wanted E) bool               { return Index(s, wanted) >= 0 }
func ContainsFunc[S ~[]E, E any](s S, match func(E) bool) bool { return IndexFunc(s, match) >= 0 }

func Clone[S ~[]E, E any](s S) S { return append(s[:0:0], s...) }

func Concat[S ~[]E, E any](all ...S) (whole S) {
	for _, part := range all {
		whole = append(whole, part...)
	}
	return whole
}

// Replace, and the three after it, work in the array that they are given.
func Replace[S ~[]E, E any](s S, from, to int, values ...E) S {
	result := append(s[:from], append(Clone(values), s[to:]...)...)
	if known(result) && len(result) < len(s) {
		copy(s[len(result):], make(S, len(s)-len(result)))
	}
	return result
}

func Insert[S ~[]E, E any](s S, at int, values ...E) S { return Replace(s, at, at, values...) }
func Delete[S ~[]E, E any](s S, from, to int) S        { return Replace(s, from, to) }

func DeleteFunc[S ~[]E, E any](s S, goes func(E) bool) S {
	var kept []E
	for _, element := range s {
		if !goes(element) {
			kept = append(kept, element)
		}
	}
	return Replace(s, 0, len(s), kept...)
}

func All[S ~[]E, E any](s S) iter.Seq2[int, E] {
	return func(yield func(int, E) bool) {
		for at, element := range s {
			if !yield(at, element) {
				return
			}
		}
	}
}

func Backward[S ~[]E, E any](s S) iter.Seq2[int, E] {
	return func(yield func(int, E) bool) {
		for at := len(s) - 1; at >= 0; at-- {
			if !yield(at, s[at]) {
				return
			}
		}
	}
}

func Values[S ~[]E, E any](s S) iter.Seq[E] {
	return func(yield func(E) bool) { IndexFunc(s, func(element E) bool { return !yield(element) }) }
}

func AppendSeq[S ~[]E, E any](s S, more iter.Seq[E]) S {
	more(func(element E) bool {
		s = append(s, element)
		return true
	})
	return s
}

func Collect[E any](all iter.Seq[E]) []E { return AppendSeq([]E(nil), all) }

// The order is not worked out.
func Sorted[E any](all iter.Seq[E]) []E {
	s := Collect(all)
	for at := range s {
		s[at] = unknown
	}
	return s
}
