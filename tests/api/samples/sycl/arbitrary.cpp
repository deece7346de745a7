// Fixed-point numbers, and floats with 5 bits of exponent and 10 of mantissa, which are halves.
// launch: Arbitrary 1 1
// expect: 362 85 215 15360 16896 13653 3 1 0
#include <sycl/sycl.hpp>

void submit(sycl::queue queue, long *data) {
    queue.single_task<class Arbitrary>([=] {
#ifdef __SYCL_DEVICE_ONLY__
        using Fixed = sycl::detail::ap_int<13>;
        auto one = __spirv_ArbitraryFloatCastFromIntINTEL<8, 16>(data[1], 10, true, 1);
        auto two = __spirv_ArbitraryFloatAddINTEL<16, 16, 16>(one, 10, one, 10, 10, 1);
        auto three = __spirv_ArbitraryFloatAddINTEL<16, 16, 16>(one, 10, two, 10, 10, 1);
        // Eight bits follow the point: the root of 2, a third, and the sine of 1.
        long fixed[] = {__spirv_FixedSqrtINTEL<13, 13>(Fixed(data[2] << 8), true, 5, 5),
                        __spirv_FixedRecipINTEL<13, 13>(Fixed(data[3] << 8), true, 5, 5),
                        __spirv_FixedSinINTEL<13, 13>(Fixed(data[1] << 8), true, 5, 5)};
        for (int i = 0; i < 3; i++) data[i] = fixed[i];
        data[3] = one;
        data[4] = three;
        data[5] = __spirv_ArbitraryFloatDivINTEL<16, 16, 16>(one, 10, three, 10, 10, 1);
        data[6] = __spirv_ArbitraryFloatCastToIntINTEL<16, 20>(three, 10, true, 1);
        data[7] = __spirv_ArbitraryFloatGTINTEL<16, 16>(three, 10, two, 10);
        data[8] = __spirv_ArbitraryFloatLEINTEL<16, 16>(three, 10, two, 10);
#else
        data[0] = 0;
#endif
    });
}
