package math

const (
	MaxInt8, MinInt8, MaxUint8    = 1<<7 - 1, -1 << 7, 1<<8 - 1
	MaxInt16, MinInt16, MaxUint16 = 1<<15 - 1, -1 << 15, 1<<16 - 1
	MaxInt32, MinInt32, MaxUint32 = 1<<31 - 1, -1 << 31, 1<<32 - 1
	MaxInt64, MinInt64            = 0x7fffffffffffffff, -MaxInt - 1
	MaxInt, MinInt                = 0x7fffffffffffffff, -MaxInt - 1
)
