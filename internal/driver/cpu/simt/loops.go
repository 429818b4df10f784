package simt

// The loops in this file are the hottest, and Go does not unroll. Each takes
// slices of one length, which is a multiple of chunk.

func addLanes[T number](dst, as, bs []T) {
	as, bs = as[:len(dst)], bs[:len(dst)]
	for i := 0; i <= len(dst)-chunk; i += chunk {
		d, a, b := chunkAt(dst, i), chunkAt(as, i), chunkAt(bs, i)
		d[0], d[1], d[2], d[3] = a[0]+b[0], a[1]+b[1], a[2]+b[2], a[3]+b[3]
		d[4], d[5], d[6], d[7] = a[4]+b[4], a[5]+b[5], a[6]+b[6], a[7]+b[7]
	}
}

func subLanes[T number](dst, as, bs []T) {
	as, bs = as[:len(dst)], bs[:len(dst)]
	for i := 0; i <= len(dst)-chunk; i += chunk {
		d, a, b := chunkAt(dst, i), chunkAt(as, i), chunkAt(bs, i)
		d[0], d[1], d[2], d[3] = a[0]-b[0], a[1]-b[1], a[2]-b[2], a[3]-b[3]
		d[4], d[5], d[6], d[7] = a[4]-b[4], a[5]-b[5], a[6]-b[6], a[7]-b[7]
	}
}

func mulLanes[T number](dst, as, bs []T) {
	as, bs = as[:len(dst)], bs[:len(dst)]
	for i := 0; i <= len(dst)-chunk; i += chunk {
		d, a, b := chunkAt(dst, i), chunkAt(as, i), chunkAt(bs, i)
		d[0], d[1], d[2], d[3] = a[0]*b[0], a[1]*b[1], a[2]*b[2], a[3]*b[3]
		d[4], d[5], d[6], d[7] = a[4]*b[4], a[5]*b[5], a[6]*b[6], a[7]*b[7]
	}
}

// mulAddLanes converts each product, which forbids Go to fuse it into the sum.
//
//nolint:unconvert // the conversions round
func mulAddLanes[T float](dst, as, bs, cs []T) {
	as, bs, cs = as[:len(dst)], bs[:len(dst)], cs[:len(dst)]
	for i := 0; i <= len(dst)-chunk; i += chunk {
		d, a, b, c := chunkAt(dst, i), chunkAt(as, i), chunkAt(bs, i), chunkAt(cs, i)
		d[0], d[1] = T(a[0]*b[0])+c[0], T(a[1]*b[1])+c[1]
		d[2], d[3] = T(a[2]*b[2])+c[2], T(a[3]*b[3])+c[3]
		d[4], d[5] = T(a[4]*b[4])+c[4], T(a[5]*b[5])+c[5]
		d[6], d[7] = T(a[6]*b[6])+c[6], T(a[7]*b[7])+c[7]
	}
}

func lessLanes[T number](d []byte, as, bs []T) {
	for i := range d {
		a, b := chunkAt(as, i*chunk), chunkAt(bs, i*chunk)
		d[i] = bit(a[0] < b[0]) | bit(a[1] < b[1])<<1 | bit(a[2] < b[2])<<2 | bit(a[3] < b[3])<<3 |
			bit(a[4] < b[4])<<4 | bit(a[5] < b[5])<<5 | bit(a[6] < b[6])<<6 | bit(a[7] < b[7])<<7
	}
}

func atMostLanes[T number](d []byte, as, bs []T) {
	for i := range d {
		a, b := chunkAt(as, i*chunk), chunkAt(bs, i*chunk)
		d[i] = bit(a[0] <= b[0]) | bit(a[1] <= b[1])<<1 | bit(a[2] <= b[2])<<2 | bit(a[3] <= b[3])<<3 |
			bit(a[4] <= b[4])<<4 | bit(a[5] <= b[5])<<5 | bit(a[6] <= b[6])<<6 | bit(a[7] <= b[7])<<7
	}
}

func equalLanes[T number](d []byte, as, bs []T) {
	for i := range d {
		a, b := chunkAt(as, i*chunk), chunkAt(bs, i*chunk)
		d[i] = bit(a[0] == b[0]) | bit(a[1] == b[1])<<1 | bit(a[2] == b[2])<<2 | bit(a[3] == b[3])<<3 |
			bit(a[4] == b[4])<<4 | bit(a[5] == b[5])<<5 | bit(a[6] == b[6])<<6 | bit(a[7] == b[7])<<7
	}
}

func chunkAt[T any](s []T, i int) *[chunk]T { return (*[chunk]T)(s[i : i+chunk : i+chunk]) }
