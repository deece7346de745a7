// Functions in which the work-items of a group take part together.

// One work-item does all the copying; `wait_group_events` is the barrier after it.
void group_copy(char *to, const char *from, size_t count, size_t size, size_t to_stride, size_t from_stride) {
    if (get_local_linear_id() != 0) return;
    if (to_stride == 1 && from_stride == 1) {
        __builtin_memcpy(to, from, count * size);
        return;
    }
    for (size_t i = 0; i < count; i++) __builtin_memcpy(to + i * to_stride * size, from + i * from_stride * size, size);
}

// Work-items exchange values through local memory: a word for each one in the largest group.
local ulong *group_scratch(void) {
    local ulong words[GROUP_SCRATCH_ITEMS];
    return words;
}

extern local ulong *group_scratch(void);

static uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

// How values are merged.
#define ADD 0
#define MIN 1
#define MAX 2
#define MUL 3
#define AND 4
#define XOR 5
#define OR 6

// Which values a work-item gets the result of.
#define TOTAL 0
#define INCLUSIVE 1
#define EXCLUSIVE 2

static T merged(T a, T b, int operation) {
    switch (operation) {
    case ADD: return a + b;
    case MIN: return min(a, b);
    case MAX: return max(a, b);
    case MUL: return a * b;
    case AND: return (U)a & (U)b;
    case XOR: return (U)a ^ (U)b;
    default: return (U)a | (U)b;
    }
}

static T neutral(int operation) {
    return operation == MIN ? MOST : operation == MAX ? LEAST : operation == AND ? (T)-1 : operation == MUL;
}

// The first work-item goes through all the values, since one thread runs the whole group anyway.
static T scan_group(T x, int operation, int extent) {
    local T *cells = (local T *)group_scratch();
    uint me = get_local_linear_id();
    cells[me] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0) {
        T so_far = cells[0];
        if (extent == EXCLUSIVE) cells[0] = neutral(operation);
        for (uint i = 1; i < group_size(); i++) {
            T before = so_far;
            so_far = merged(so_far, cells[i], operation);
            cells[i] = extent == INCLUSIVE ? so_far : before;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    x = cells[me];
    barrier(CLK_LOCAL_MEM_FENCE);
    return x;
}

#define COLUMNS 16u

// Columns of the values are merged side by side. The first work-item merges their results and what is left over.
static T reduce_group(T x, int operation) {
    local T *cells = (local T *)group_scratch();
    uint me = get_local_linear_id(), in_rows = max(group_size() / COLUMNS, 1u) * COLUMNS;
    cells[me] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < COLUMNS) {
        x = cells[me];
        for (uint row = COLUMNS; row < in_rows; row += COLUMNS) x = merged(x, cells[row + me], operation);
        cells[me] = x;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0) {
        x = cells[0];
        for (uint i = 1; i < min(group_size(), COLUMNS); i++) x = merged(x, cells[i], operation);
        for (uint i = in_rows; i < group_size(); i++) x = merged(x, cells[i], operation);
        cells[0] = x;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    x = cells[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return x;
}

// Members look only at those before them, so a sub-group that is not full needs no care.
static T across_sub_group(T x, int operation, int extent) {
    uint me = get_sub_group_local_id();
    #pragma unroll
    for (uint reach = 1; reach < __sub_group_width(); reach *= 2) {
        T before = sub_group_shuffle(x, me - reach);
        x = me >= reach ? merged(before, x, operation) : x;
    }
    if (extent == INCLUSIVE) return x;
    x = sub_group_shuffle(x, extent == TOTAL ? get_sub_group_size() - 1 : me - 1);
    return extent == EXCLUSIVE && me == 0 ? neutral(operation) : x;
}

T work_group_reduce_add(T x) { return reduce_group(x, ADD); }
T work_group_reduce_min(T x) { return reduce_group(x, MIN); }
T work_group_reduce_max(T x) { return reduce_group(x, MAX); }
T work_group_scan_inclusive_add(T x) { return scan_group(x, ADD, INCLUSIVE); }
T work_group_scan_inclusive_min(T x) { return scan_group(x, MIN, INCLUSIVE); }
T work_group_scan_inclusive_max(T x) { return scan_group(x, MAX, INCLUSIVE); }
T work_group_scan_exclusive_add(T x) { return scan_group(x, ADD, EXCLUSIVE); }
T work_group_scan_exclusive_min(T x) { return scan_group(x, MIN, EXCLUSIVE); }
T work_group_scan_exclusive_max(T x) { return scan_group(x, MAX, EXCLUSIVE); }
int work_group_all(int x) { return work_group_reduce_min(x != 0); }
int work_group_any(int x) { return work_group_reduce_max(x != 0); }

T sub_group_reduce_add(T x) { return across_sub_group(x, ADD, TOTAL); }
T sub_group_reduce_min(T x) { return across_sub_group(x, MIN, TOTAL); }
T sub_group_reduce_max(T x) { return across_sub_group(x, MAX, TOTAL); }
T sub_group_scan_inclusive_add(T x) { return across_sub_group(x, ADD, INCLUSIVE); }
T sub_group_scan_inclusive_min(T x) { return across_sub_group(x, MIN, INCLUSIVE); }
T sub_group_scan_inclusive_max(T x) { return across_sub_group(x, MAX, INCLUSIVE); }
T sub_group_scan_exclusive_add(T x) { return across_sub_group(x, ADD, EXCLUSIVE); }
T sub_group_scan_exclusive_min(T x) { return across_sub_group(x, MIN, EXCLUSIVE); }
T sub_group_scan_exclusive_max(T x) { return across_sub_group(x, MAX, EXCLUSIVE); }

// SPIR-V has these further operations.

T work_group_reduce_mul(T x) { return reduce_group(x, MUL); }
T work_group_reduce_and(T x) { return reduce_group(x, AND); }
T work_group_reduce_xor(T x) { return reduce_group(x, XOR); }
T work_group_reduce_or(T x) { return reduce_group(x, OR); }
T work_group_scan_inclusive_mul(T x) { return scan_group(x, MUL, INCLUSIVE); }
T work_group_scan_inclusive_and(T x) { return scan_group(x, AND, INCLUSIVE); }
T work_group_scan_inclusive_xor(T x) { return scan_group(x, XOR, INCLUSIVE); }
T work_group_scan_inclusive_or(T x) { return scan_group(x, OR, INCLUSIVE); }
T work_group_scan_exclusive_mul(T x) { return scan_group(x, MUL, EXCLUSIVE); }
T work_group_scan_exclusive_and(T x) { return scan_group(x, AND, EXCLUSIVE); }
T work_group_scan_exclusive_xor(T x) { return scan_group(x, XOR, EXCLUSIVE); }
T work_group_scan_exclusive_or(T x) { return scan_group(x, OR, EXCLUSIVE); }
T sub_group_reduce_mul(T x) { return across_sub_group(x, MUL, TOTAL); }
T sub_group_reduce_and(T x) { return across_sub_group(x, AND, TOTAL); }
T sub_group_reduce_xor(T x) { return across_sub_group(x, XOR, TOTAL); }
T sub_group_reduce_or(T x) { return across_sub_group(x, OR, TOTAL); }
T sub_group_scan_inclusive_mul(T x) { return across_sub_group(x, MUL, INCLUSIVE); }
T sub_group_scan_inclusive_and(T x) { return across_sub_group(x, AND, INCLUSIVE); }
T sub_group_scan_inclusive_xor(T x) { return across_sub_group(x, XOR, INCLUSIVE); }
T sub_group_scan_inclusive_or(T x) { return across_sub_group(x, OR, INCLUSIVE); }
T sub_group_scan_exclusive_mul(T x) { return across_sub_group(x, MUL, EXCLUSIVE); }
T sub_group_scan_exclusive_and(T x) { return across_sub_group(x, AND, EXCLUSIVE); }
T sub_group_scan_exclusive_xor(T x) { return across_sub_group(x, XOR, EXCLUSIVE); }
T sub_group_scan_exclusive_or(T x) { return across_sub_group(x, OR, EXCLUSIVE); }

T work_group_broadcast(T value, int x, int y, int z) {
    local T cell;
    if (get_local_linear_id() == (z * get_local_size(1) + y) * get_local_size(0) + x) cell = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = cell;
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

// Sub-groups are runs of consecutive work-items. In lock step they are the lanes of a vector; otherwise they meet in
// local memory, where each member has a word.

static uint first_member(void) { return (uint)get_local_linear_id() - get_sub_group_local_id(); }

uint get_max_sub_group_size(void) { return __sub_group_width(); }
uint get_sub_group_id(void) { return first_member() / __sub_group_width(); }
uint get_num_sub_groups(void) { return (group_size() - 1) / __sub_group_width() + 1; }

uint get_sub_group_local_id(void) {
    return __lock_step() ? __lane() : (uint)get_local_linear_id() % __sub_group_width();
}

uint get_enqueued_num_sub_groups(void) {
    uint size = get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2);
    return (size - 1) / __sub_group_width() + 1;
}

uint get_sub_group_size(void) {
    uint width = __sub_group_width();
    return group_size() % width == 0 ? width : min(width, group_size() - first_member());
}

void sub_group_barrier(void) {
    if (__lock_step()) __lanes_wait();
    else if (__sub_group_width() > 1) __sub_group_wait();
}

T sub_group_shuffle(T x, uint member) {
    if (__sub_group_width() == 1) return x;
    if (__lock_step()) {
        ulong bits = __builtin_astype(x, U), high = BITS > 32 ? __lanes_shuffle(bits >> 32, member) : 0;
        return __builtin_astype((U)(high << 32 | __lanes_shuffle(bits, member)), T);
    }
    local ulong *words = group_scratch() + first_member();
    *(local T *)(words + get_sub_group_local_id()) = x;
    __sub_group_wait();
    x = *(local T *)(words + min(member % __sub_group_width(), get_sub_group_size() - 1));
    __sub_group_wait();
    return x;
}

T sub_group_shuffle_xor(T x, uint mask) { return sub_group_shuffle(x, get_sub_group_local_id() ^ mask); }
T sub_group_shuffle_up(T x, uint delta) { return sub_group_shuffle(x, get_sub_group_local_id() - delta); }
T sub_group_shuffle_down(T x, uint delta) { return sub_group_shuffle(x, get_sub_group_local_id() + delta); }
T sub_group_broadcast(T x, uint member) { return sub_group_shuffle(x, member); }
T sub_group_non_uniform_broadcast(T x, uint member) { return sub_group_shuffle(x, member); }
T sub_group_broadcast_first(T x) { return sub_group_shuffle(x, sub_group_ballot_find_lsb(sub_group_ballot(1))); }
T intel_sub_group_shuffle(T x, uint member) { return sub_group_shuffle(x, member); }
T intel_sub_group_shuffle_xor(T x, uint mask) { return sub_group_shuffle_xor(x, mask); }

// Shuffles two values as if one sub-group's followed the other's.
static T shuffle_pair(T low, T high, uint index) {
    uint width = __sub_group_width();
    T from_low = sub_group_shuffle(low, index % width), from_high = sub_group_shuffle(high, index % width);
    return index < width ? from_low : from_high;
}

T intel_sub_group_shuffle_down(T current, T next, uint delta) {
    return shuffle_pair(current, next, get_sub_group_local_id() + delta);
}

T intel_sub_group_shuffle_up(T previous, T current, uint delta) {
    return shuffle_pair(previous, current, __sub_group_width() + get_sub_group_local_id() - delta);
}

// Ballots. A sub-group has 64 members at most.

static uint4 ballot_of(ulong bits) { return (uint4)(as_uint2(bits), 0, 0); }
static ulong own_bit(void) { return 1ul << get_sub_group_local_id(); }
static ulong member_bits(void) { return (2ul << (get_sub_group_size() - 1)) - 1; }
static ulong votes(uint4 ballot) { return as_ulong(ballot.xy) & ((2ul << (__sub_group_width() - 1)) - 1); }

uint4 get_sub_group_eq_mask(void) { return ballot_of(own_bit()); }
uint4 get_sub_group_lt_mask(void) { return ballot_of(own_bit() - 1); }
uint4 get_sub_group_le_mask(void) { return ballot_of(2 * own_bit() - 1); }
uint4 get_sub_group_ge_mask(void) { return ballot_of(-own_bit() & member_bits()); }
uint4 get_sub_group_gt_mask(void) { return ballot_of(-(2 * own_bit()) & member_bits()); }

// Only the members that get here vote.
uint4 sub_group_ballot(int vote) {
    if (__sub_group_width() == 1) return ballot_of(vote != 0);
    if (__lock_step()) return ballot_of(__lanes_ballot(vote));
    local ulong *box = group_scratch() + first_member();
    *box = 0;
    __sub_group_wait();
    atom_or(box, vote ? own_bit() : 0);
    __sub_group_wait();
    ulong bits = *box;
    __sub_group_wait();
    return ballot_of(bits);
}

int sub_group_any(int x) { return votes(sub_group_ballot(x)) != 0; }
int sub_group_all(int x) { return !sub_group_any(!x); }
int sub_group_non_uniform_any(int x) { return sub_group_any(x); }
int sub_group_non_uniform_all(int x) { return sub_group_all(x); }
int sub_group_non_uniform_all_equal(T x) { return sub_group_all(x == sub_group_broadcast_first(x)); }
int sub_group_elect(void) { return sub_group_ballot_exclusive_scan(sub_group_ballot(1)) == 0; }

int sub_group_inverse_ballot(uint4 ballot) { return (votes(ballot) & own_bit()) != 0; }
int sub_group_ballot_bit_extract(uint4 ballot, uint index) { return ballot[index / 32] >> index & 1; }
uint sub_group_ballot_bit_count(uint4 ballot) { return popcount(votes(ballot)); }
uint sub_group_ballot_inclusive_scan(uint4 ballot) { return popcount(votes(ballot) & (2 * own_bit() - 1)); }
uint sub_group_ballot_exclusive_scan(uint4 ballot) { return popcount(votes(ballot) & (own_bit() - 1)); }
uint sub_group_ballot_find_lsb(uint4 ballot) { return ctz(votes(ballot)); }
uint sub_group_ballot_find_msb(uint4 ballot) { return 63 - clz(votes(ballot)); }
