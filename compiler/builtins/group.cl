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
    local ulong words[8192];
    return words;
}

extern local ulong *group_scratch(void);

static uint group_size(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

// The work-items that take part in an operation, by their linear ids. A sub-group of one need not exchange anything.
typedef struct { uint first, count; bool is_sub_group, is_alone; } team;

static team work_group(void) { return (team){0, group_size()}; }

static team sub_group(void) {
    return (team){get_sub_group_id() * __sub_group_width(), get_sub_group_size(), true, __sub_group_width() == 1};
}

static void meet(team members) {
    if (members.is_sub_group) __sub_group_wait();
    else barrier(CLK_LOCAL_MEM_FENCE);
}

// Cells have one size for all types, so that sub-groups which do different things keep apart.
#define cell_of(members, member) (*(local T *)(group_scratch() + (members).first + (member)))

static void publish(team members, T x) {
    cell_of(members, get_local_linear_id() - members.first) = x;
    meet(members);
}

// Reads a cell before the next operation may overwrite it.
static T collect(team members, uint member) {
    T x = cell_of(members, member);
    meet(members);
    return x;
}

#define ADD 0
#define MIN 1
#define MAX 2
#define MUL 3
#define AND 4
#define XOR 5
#define IOR 6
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

static T combine(team members, T x, int operation, int extent) {
    T neutral = operation == MIN ? MOST : operation == MAX ? LEAST : operation == AND ? (T)-1 : operation == MUL;
    if (members.is_alone) return extent == EXCLUSIVE ? neutral : x;
    publish(members, x);
    uint me = get_local_linear_id() - members.first;
    if (me == 0) {
        for (uint i = 1; i < members.count; i++) cell_of(members, i) = x = merged(x, cell_of(members, i), operation);
    }
    meet(members);
    T result = collect(members, extent == TOTAL ? members.count - 1 : extent == INCLUSIVE ? me : max(me, 1u) - 1);
    return extent == EXCLUSIVE && me == 0 ? neutral : result;
}

T work_group_reduce_add(T x) { return combine(work_group(), x, ADD, TOTAL); }
T work_group_reduce_min(T x) { return combine(work_group(), x, MIN, TOTAL); }
T work_group_reduce_max(T x) { return combine(work_group(), x, MAX, TOTAL); }
T work_group_scan_inclusive_add(T x) { return combine(work_group(), x, ADD, INCLUSIVE); }
T work_group_scan_inclusive_min(T x) { return combine(work_group(), x, MIN, INCLUSIVE); }
T work_group_scan_inclusive_max(T x) { return combine(work_group(), x, MAX, INCLUSIVE); }
T work_group_scan_exclusive_add(T x) { return combine(work_group(), x, ADD, EXCLUSIVE); }
T work_group_scan_exclusive_min(T x) { return combine(work_group(), x, MIN, EXCLUSIVE); }
T work_group_scan_exclusive_max(T x) { return combine(work_group(), x, MAX, EXCLUSIVE); }
int work_group_all(int x) { return work_group_reduce_min(x != 0); }
int work_group_any(int x) { return work_group_reduce_max(x != 0); }

T sub_group_reduce_add(T x) { return combine(sub_group(), x, ADD, TOTAL); }
T sub_group_reduce_min(T x) { return combine(sub_group(), x, MIN, TOTAL); }
T sub_group_reduce_max(T x) { return combine(sub_group(), x, MAX, TOTAL); }
T sub_group_scan_inclusive_add(T x) { return combine(sub_group(), x, ADD, INCLUSIVE); }
T sub_group_scan_inclusive_min(T x) { return combine(sub_group(), x, MIN, INCLUSIVE); }
T sub_group_scan_inclusive_max(T x) { return combine(sub_group(), x, MAX, INCLUSIVE); }
T sub_group_scan_exclusive_add(T x) { return combine(sub_group(), x, ADD, EXCLUSIVE); }
T sub_group_scan_exclusive_min(T x) { return combine(sub_group(), x, MIN, EXCLUSIVE); }
T sub_group_scan_exclusive_max(T x) { return combine(sub_group(), x, MAX, EXCLUSIVE); }
int sub_group_all(int x) { return sub_group_reduce_min(x != 0); }
int sub_group_any(int x) { return sub_group_reduce_max(x != 0); }

// SPIR-V has these further operations.

T work_group_reduce_mul(T x) { return combine(work_group(), x, MUL, TOTAL); }
T work_group_reduce_and(T x) { return combine(work_group(), x, AND, TOTAL); }
T work_group_reduce_xor(T x) { return combine(work_group(), x, XOR, TOTAL); }
T work_group_reduce_or(T x) { return combine(work_group(), x, IOR, TOTAL); }
T work_group_scan_inclusive_mul(T x) { return combine(work_group(), x, MUL, INCLUSIVE); }
T work_group_scan_inclusive_and(T x) { return combine(work_group(), x, AND, INCLUSIVE); }
T work_group_scan_inclusive_xor(T x) { return combine(work_group(), x, XOR, INCLUSIVE); }
T work_group_scan_inclusive_or(T x) { return combine(work_group(), x, IOR, INCLUSIVE); }
T work_group_scan_exclusive_mul(T x) { return combine(work_group(), x, MUL, EXCLUSIVE); }
T work_group_scan_exclusive_and(T x) { return combine(work_group(), x, AND, EXCLUSIVE); }
T work_group_scan_exclusive_xor(T x) { return combine(work_group(), x, XOR, EXCLUSIVE); }
T work_group_scan_exclusive_or(T x) { return combine(work_group(), x, IOR, EXCLUSIVE); }
T sub_group_reduce_mul(T x) { return combine(sub_group(), x, MUL, TOTAL); }
T sub_group_reduce_and(T x) { return combine(sub_group(), x, AND, TOTAL); }
T sub_group_reduce_xor(T x) { return combine(sub_group(), x, XOR, TOTAL); }
T sub_group_reduce_or(T x) { return combine(sub_group(), x, IOR, TOTAL); }
T sub_group_scan_inclusive_mul(T x) { return combine(sub_group(), x, MUL, INCLUSIVE); }
T sub_group_scan_inclusive_and(T x) { return combine(sub_group(), x, AND, INCLUSIVE); }
T sub_group_scan_inclusive_xor(T x) { return combine(sub_group(), x, XOR, INCLUSIVE); }
T sub_group_scan_inclusive_or(T x) { return combine(sub_group(), x, IOR, INCLUSIVE); }
T sub_group_scan_exclusive_mul(T x) { return combine(sub_group(), x, MUL, EXCLUSIVE); }
T sub_group_scan_exclusive_and(T x) { return combine(sub_group(), x, AND, EXCLUSIVE); }
T sub_group_scan_exclusive_xor(T x) { return combine(sub_group(), x, XOR, EXCLUSIVE); }
T sub_group_scan_exclusive_or(T x) { return combine(sub_group(), x, IOR, EXCLUSIVE); }

T work_group_broadcast(T value, int x, int y, int z) {
    local T cell;
    if (get_local_linear_id() == (z * get_local_size(1) + y) * get_local_size(0) + x) cell = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = cell;
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

// Sub-groups are runs of consecutive work-items.

uint get_max_sub_group_size(void) { return __sub_group_width(); }
uint get_sub_group_id(void) { return (uint)get_local_linear_id() / __sub_group_width(); }
uint get_sub_group_local_id(void) { return (uint)get_local_linear_id() % __sub_group_width(); }
uint get_num_sub_groups(void) { return (group_size() - 1) / __sub_group_width() + 1; }

uint get_enqueued_num_sub_groups(void) {
    uint size = get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2);
    return (size - 1) / __sub_group_width() + 1;
}

uint get_sub_group_size(void) {
    uint width = __sub_group_width();
    return width == 1 ? 1 : min(width, group_size() - get_sub_group_id() * width);
}

void sub_group_barrier(void) {
    if (__sub_group_width() > 1) __sub_group_wait();
}

T sub_group_shuffle(T x, uint member) {
    team members = sub_group();
    if (members.is_alone) return x;
    publish(members, x);
    return collect(members, min(member, members.count - 1));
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

// Each row of a block has a word for each member of a sub-group.

uint8 block_read(const global uint *block, int rows) {
    uint8 words = 0;
    for (int row = 0; row < rows; row++) words[row] = block[row * __sub_group_width() + get_sub_group_local_id()];
    return words;
}

void block_write(global uint *block, int rows, uint8 words) {
    for (int row = 0; row < rows; row++) block[row * __sub_group_width() + get_sub_group_local_id()] = words[row];
}

// Ballots. A sub-group has 64 members at most.

static uint4 ballot_of(ulong bits) { return (uint4)(as_uint2(bits), 0, 0); }
static ulong own_bit(void) { return 1ul << get_sub_group_local_id(); }
static ulong member_bits(void) { return (2ul << (get_sub_group_size() - 1)) - 1; }
static ulong votes(uint4 ballot) { return as_ulong(ballot.xy) & member_bits(); }

uint4 get_sub_group_eq_mask(void) { return ballot_of(own_bit()); }
uint4 get_sub_group_lt_mask(void) { return ballot_of(own_bit() - 1); }
uint4 get_sub_group_le_mask(void) { return ballot_of(2 * own_bit() - 1); }
uint4 get_sub_group_ge_mask(void) { return ballot_of(-own_bit() & member_bits()); }
uint4 get_sub_group_gt_mask(void) { return ballot_of(-(2 * own_bit()) & member_bits()); }

// Only the members that get here vote.
uint4 sub_group_ballot(int vote) {
    if (__sub_group_width() == 1) return ballot_of(vote != 0);
    local ulong *box = group_scratch() + sub_group().first;
    *box = 0;
    __sub_group_wait();
    atom_or(box, vote ? own_bit() : 0);
    __sub_group_wait();
    ulong bits = *box;
    __sub_group_wait();
    return ballot_of(bits);
}

int sub_group_inverse_ballot(uint4 ballot) { return (votes(ballot) & own_bit()) != 0; }
int sub_group_ballot_bit_extract(uint4 ballot, uint index) { return ballot[index / 32] >> index & 1; }
uint sub_group_ballot_bit_count(uint4 ballot) { return popcount(votes(ballot)); }
uint sub_group_ballot_inclusive_scan(uint4 ballot) { return popcount(votes(ballot) & (2 * own_bit() - 1)); }
uint sub_group_ballot_exclusive_scan(uint4 ballot) { return popcount(votes(ballot) & (own_bit() - 1)); }
uint sub_group_ballot_find_lsb(uint4 ballot) { return ctz(votes(ballot)); }
uint sub_group_ballot_find_msb(uint4 ballot) { return 63 - clz(votes(ballot)); }
