#pragma OPENCL FP_CONTRACT //~ warning: this pragma is ignored: `FP_CONTRACT` takes `ON`, `OFF` or `DEFAULT`
#pragma pack(3) //~ warning: this pragma is ignored: `pack` takes `push`, `pop`, 1, 2, 4, 8 or 16 in brackets
#define SIZE_IS(bytes) _Static_assert(sizeof(struct { char c; int i; }) == bytes)
#pragma pack(push, outer, 2)
SIZE_IS(6);
#pragma pack(push, 1)
SIZE_IS(5);
#pragma pack(pop, outer)
SIZE_IS(8);
#pragma pack(1)
#pragma pack()
SIZE_IS(8);
