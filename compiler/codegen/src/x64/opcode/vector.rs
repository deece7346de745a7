//! Operations on vector registers.
//!
//! The macros spell out iced's names for each length. A row gives the shape of the operands, the mnemonic, and
//! EVEX's broadcast and rounding suffixes.

use iced_x86::Code;
use pastey::paste;

use super::{MISSING, NO, Op, Opcode, Role};

/// For lanes of 1, 2, 4 and 8 bytes.
pub type Ints = [Op; 4];
/// For packed single, packed double, scalar single and scalar double precision.
pub type Floats = [Op; 4];

macro_rules! vex {
    ($name:ident: $x:ident $y:ident) => { paste!([Code::[<VEX_ $name _ $x>], Code::[<VEX_ $name _ $y>]]) };
    ($shape:ident _) => { [NO; 2] };
    (binary $name:ident) => { vex!($name: xmm_xmm_xmmm128 ymm_ymm_ymmm256) };
    (binary_imm $name:ident) => { vex!($name: xmm_xmm_xmmm128_imm8 ymm_ymm_ymmm256_imm8) };
    (unary $name:ident) => { vex!($name: xmm_xmmm128 ymm_ymmm256) };
    (unary_imm $name:ident) => { vex!($name: xmm_xmmm128_imm8 ymm_ymmm256_imm8) };
    (shift $name:ident) => { vex!($name: xmm_xmm_imm8 ymm_ymm_imm8) };
    (count $name:ident) => { vex!($name: xmm_xmm_xmmm128 ymm_ymm_xmmm128) };
    (store $name:ident) => { vex!($name: xmmm128_xmm ymmm256_ymm) };
    (double $name:ident) => { vex!($name: xmm_xmmm64 ymm_xmmm128) };
    (quadruple $name:ident) => { vex!($name: xmm_xmmm32 ymm_xmmm64) };
    (octuple $name:ident) => { vex!($name: xmm_xmmm16 ymm_xmmm32) };
    (halve $name:ident) => { vex!($name: xmm_xmmm128 xmm_ymmm256) };
}

macro_rules! evex {
    ($name:ident: $x:ident $y:ident $z:ident $(, $imm:ident)?; $($b:ident $($round:ident)?)?) => {
        paste!([
            Code::[<EVEX_ $name _ $x $($b)? $(_ $imm)?>],
            Code::[<EVEX_ $name _ $y $($b)? $(_ $imm)?>],
            Code::[<EVEX_ $name _ $z $($b)? $(_ $imm)? $($(_ $round)?)?>],
        ])
    };
    ($name:ident: $x:ident $y:ident $z:ident) => { evex!($name: $x $y $z;) };
    (binary $name:ident $($s:ident)*) => {
        evex!($name: xmm_k1z_xmm_xmmm128 ymm_k1z_ymm_ymmm256 zmm_k1z_zmm_zmmm512; $($s)*)
    };
    (binary_imm $name:ident $($s:ident)*) => {
        evex!($name: xmm_k1z_xmm_xmmm128 ymm_k1z_ymm_ymmm256 zmm_k1z_zmm_zmmm512, imm8; $($s)*)
    };
    (unary $name:ident $($s:ident)*) => { evex!($name: xmm_k1z_xmmm128 ymm_k1z_ymmm256 zmm_k1z_zmmm512; $($s)*) };
    (unary_imm $name:ident $($s:ident)*) => {
        evex!($name: xmm_k1z_xmmm128 ymm_k1z_ymmm256 zmm_k1z_zmmm512, imm8; $($s)*)
    };
    (shift $name:ident $($s:ident)*) => { evex!(unary_imm $name $($s)*) };
    (count $name:ident) => { evex!($name: xmm_k1z_xmm_xmmm128 ymm_k1z_ymm_xmmm128 zmm_k1z_zmm_xmmm128) };
    (store $name:ident) => { evex!($name: xmmm128_k1z_xmm ymmm256_k1z_ymm zmmm512_k1z_zmm) };
    (compare $name:ident $($s:ident)*) => {
        evex!($name: kr_k1_xmm_xmmm128 kr_k1_ymm_ymmm256 kr_k1_zmm_zmmm512, imm8; $($s)*)
    };
    (double $name:ident $($s:ident)*) => { evex!($name: xmm_k1z_xmmm64 ymm_k1z_xmmm128 zmm_k1z_ymmm256; $($s)*) };
    (quadruple $name:ident) => { evex!($name: xmm_k1z_xmmm32 ymm_k1z_xmmm64 zmm_k1z_xmmm128) };
    (octuple $name:ident) => { evex!($name: xmm_k1z_xmmm16 ymm_k1z_xmmm32 zmm_k1z_xmmm64) };
    (halve $name:ident $($s:ident)*) => { evex!($name: xmm_k1z_xmmm128 xmm_k1z_ymmm256 ymm_k1z_zmmm512; $($s)*) };
    (to_half $name:ident) => { evex!($name: xmmm64_k1z_xmm xmmm128_k1z_ymm ymmm256_k1z_zmm) };
    (to_quarter $name:ident) => { evex!($name: xmmm32_k1z_xmm xmmm64_k1z_ymm xmmm128_k1z_zmm) };
    (to_eighth $name:ident) => { evex!($name: xmmm16_k1z_xmm xmmm32_k1z_ymm xmmm64_k1z_zmm) };
    (from_mask $name:ident) => { evex!($name: xmm_kr ymm_kr zmm_kr) };
    (to_mask $name:ident) => { evex!($name: kr_xmm kr_ymm kr_zmm) };
}

/// `op!(shape Name suffixes)` has both encodings. `Vex | Evex` names them apart, with `_` for a missing one.
macro_rules! op {
    (@broadcast) => { 0 };
    (@broadcast b32 $($round:ident)?) => { 4 };
    (@broadcast b64 $($round:ident)?) => { 8 };
    ($shape:ident $vex:ident | _) => { Opcode::vector(vex!($shape $vex), [NO; 3], 0) };
    ($shape:ident $vex:tt | $evex:ident $($s:ident)*) => {
        Opcode::vector(vex!($shape $vex), evex!($shape $evex $($s)*), op!(@broadcast $($s)*))
    };
    ($shape:ident $name:ident $($s:ident)*) => { op!($shape $name | $name $($s)*) };
}

/// A family for all four lane sizes. The last argument is the 64-bit member's VEX name.
macro_rules! ints {
    ($shape:ident $name:ident $role:ident, $vex_q:tt) => {
        paste!([
            &op!($shape [<$name b>]).role(Role::$role),
            &op!($shape [<$name w>]).role(Role::$role),
            &op!($shape [<$name d>] b32).role(Role::$role),
            &op!($shape $vex_q | [<$name q>] b64).role(Role::$role),
        ])
    };
}

/// A family that only AVX-512 has.
macro_rules! evex_ints {
    ($shape:ident $name:ident $role:ident $(, $d:ident $q:ident)?) => {
        paste!([
            &op!($shape _ | [<$name b>]).role(Role::$role),
            &op!($shape _ | [<$name w>]).role(Role::$role),
            &op!($shape _ | [<$name d>] $($d)?).role(Role::$role),
            &op!($shape _ | [<$name q>] $($q)?).role(Role::$role),
        ])
    };
}

macro_rules! logic {
    ($name:ident $role:ident) => {
        paste!({
            const NARROW: Op = &op!(binary $name | [<$name d>] b32).role(Role::$role);
            [NARROW, NARROW, NARROW, &op!(binary $name | [<$name q>] b64).role(Role::$role)]
        })
    };
}

macro_rules! float_logic {
    ($name:ident $role:ident) => {
        paste!({
    const SINGLE: Op = &op!(binary [<$name ps>] b32).role(Role::$role);
    const DOUBLE: Op = &op!(binary [<$name pd>] b64).role(Role::$role);
            [SINGLE, DOUBLE, SINGLE, DOUBLE]
        })
    };
}

/// One member of a family of floats.
macro_rules! float {
    (ps $name:ident $round:ident) => { paste!(op!(binary [<$name ps>] b32 $round)) };
    (pd $name:ident $round:ident) => { paste!(op!(binary [<$name pd>] b64 $round)) };
    (ss $name:ident $round:ident) => { paste!(float!([<$name ss>] xmmm32 4 $round)) };
    (sd $name:ident $round:ident) => { paste!(float!([<$name sd>] xmmm64 8 $round)) };
    ($name:ident $source:ident $bytes:literal $round:ident) => {
        paste!(Opcode::element(
            Code::[<VEX_ $name _xmm_xmm_ $source>],
            Code::[<EVEX_ $name _xmm_k1z_xmm_ $source _ $round>],
            $bytes,
        ))
    };
}

macro_rules! floats {
    ($name:ident $round:ident $role:ident) => { floats!($name $round $role: ps pd ss sd) };
    ($name:ident $round:ident $role:ident: $($kind:ident)*) => { [$(&float!($kind $name $round).role(Role::$role)),*] };
}

macro_rules! fused {
    ($name:ident) => { fused!($name: ps pd ss sd) };
    ($name:ident: $($kind:ident)*) => {
        paste!([$(&float!($kind [<$name 231>] er)
            .role(Role::Fma(&[float!($kind [<$name 213>] er), float!($kind [<$name 132>] er)]))),*])
    };
}

/// An operation on one element, whose two names differ at most in a suffix.
macro_rules! element {
    ($name:ident $bytes:literal $($suffix:ident)?) => {
        paste!(Opcode::element(Code::[<VEX_ $name>], Code::[<EVEX_ $name $(_ $suffix)?>], $bytes))
    };
}

pub const ADD: Ints = ints!(binary Vpadd Commutes, Vpaddq);
pub const SUB: Ints = ints!(binary Vpsub Plain, Vpsubq);
pub const SMIN: Ints = ints!(binary Vpmins Commutes, _);
pub const SMAX: Ints = ints!(binary Vpmaxs Commutes, _);
pub const UMIN: Ints = ints!(binary Vpminu Commutes, _);
pub const UMAX: Ints = ints!(binary Vpmaxu Commutes, _);
pub const ABS: Ints = ints!(unary Vpabs Plain, _);
pub const MUL: Ints = [
    MISSING,
    &op!(binary Vpmullw).role(Role::Commutes),
    &op!(binary Vpmulld b32).role(Role::Commutes),
    &op!(binary _ | Vpmullq b64).role(Role::Commutes),
];
pub const SMUL_HI: Ints = [MISSING, &op!(binary Vpmulhw).role(Role::Commutes), MISSING, MISSING];
pub const UMUL_HI: Ints = [MISSING, &op!(binary Vpmulhuw).role(Role::Commutes), MISSING, MISSING];
pub const PMULDQ: Op = &op!(binary Vpmuldq b64).role(Role::Commutes);
pub const PMULUDQ: Op = &op!(binary Vpmuludq b64).role(Role::Commutes);
pub const PMADDWD: Op = &op!(binary Vpmaddwd).role(Role::Commutes);
pub const PMADDUBSW: Op = &op!(binary Vpmaddubsw);
pub const PSADBW: Op =
    &Opcode::vector(vex!(binary Vpsadbw), evex!(Vpsadbw: xmm_xmm_xmmm128 ymm_ymm_ymmm256 zmm_zmm_zmmm512), 0);
pub const LZCNT: Ints = [MISSING, MISSING, &op!(unary _ | Vplzcntd b32), &op!(unary _ | Vplzcntq b64)];

pub const AND: Ints = logic!(Vpand Commutes);
pub const ANDN: Ints = logic!(Vpandn Plain);
pub const OR: Ints = logic!(Vpor Commutes);
pub const XOR: Ints = logic!(Vpxor Commutes);
/// The truth tables of the three inputs of [`TERNLOG`].
pub const TRUTH_COLUMNS: [u8; 3] = [0xf0, 0xcc, 0xaa];
const TERNLOGD: Op = &op!(binary_imm _ | Vpternlogd b32).role(Role::TernaryLogic);
pub const TERNLOG: Ints = [TERNLOGD, TERNLOGD, TERNLOGD, &op!(binary_imm _ | Vpternlogq b64).role(Role::TernaryLogic)];

/// A shift by an immediate, by one count in a register, and by a count per lane.
pub struct Shift {
    pub immediate: Ints,
    pub uniform: Ints,
    pub variable: Ints,
}

macro_rules! shift {
    ($name:ident, $vex_q:tt $vex_variable_q:tt) => {
        paste!(&Shift {
            immediate: [
                MISSING,
                &op!(shift [<$name w>]),
                &op!(shift [<$name d>] b32),
                &op!(shift $vex_q | [<$name q>] b64),
            ],
            uniform: [MISSING, &op!(count [<$name w>]).reading(16), MISSING, MISSING],
            variable: [
                MISSING,
                &op!(binary _ | [<$name vw>]),
                &op!(binary [<$name vd>] b32),
                &op!(binary $vex_variable_q | [<$name vq>] b64),
            ],
        })
    };
}

pub const SHL: &Shift = shift!(Vpsll, Vpsllq Vpsllvq);
pub const LSHR: &Shift = shift!(Vpsrl, Vpsrlq Vpsrlvq);
pub const ASHR: &Shift = shift!(Vpsra, _ _);
pub const ROTL: &Shift = &Shift {
    immediate: [MISSING, MISSING, &op!(shift _ | Vprold b32), &op!(shift _ | Vprolq b64)],
    uniform: [MISSING; 4],
    variable: [MISSING, MISSING, &op!(binary _ | Vprolvd b32), &op!(binary _ | Vprolvq b64)],
};

pub const FADD: Floats = floats!(Vadd er Commutes);
pub const FSUB: Floats = floats!(Vsub er Plain);
pub const FMUL: Floats = floats!(Vmul er Commutes);
pub const FDIV: Floats = floats!(Vdiv er Plain);
pub const FMIN: Floats = floats!(Vmin sae Plain);
pub const FMAX: Floats = floats!(Vmax sae Plain);
pub const FAND: Floats = float_logic!(Vand Commutes);
pub const FXOR: Floats = float_logic!(Vxor Commutes);
/// By whether the product is negated, then whether the addend is.
pub const FMA: [[Floats; 2]; 2] = [[fused!(Vfmadd), fused!(Vfmsub)], [fused!(Vfnmadd), fused!(Vfnmsub)]];
pub const SQRT: Floats =
    [&op!(unary Vsqrtps b32 er), &op!(unary Vsqrtpd b64 er), &float!(ss Vsqrt er), &float!(sd Vsqrt er)];
pub const RSQRT14: Floats = [
    &op!(unary _ | Vrsqrt14ps b32),
    &op!(unary _ | Vrsqrt14pd b64),
    &Opcode::element(NO, Code::EVEX_Vrsqrt14ss_xmm_k1z_xmm_xmmm32, 4),
    &Opcode::element(NO, Code::EVEX_Vrsqrt14sd_xmm_k1z_xmm_xmmm64, 8),
];
pub const SCALE: Floats = [
    &op!(binary _ | Vscalefps b32 er),
    &op!(binary _ | Vscalefpd b64 er),
    &Opcode::element(NO, Code::EVEX_Vscalefss_xmm_k1z_xmm_xmmm32_er, 4),
    &Opcode::element(NO, Code::EVEX_Vscalefsd_xmm_k1z_xmm_xmmm64_er, 8),
];
pub const GET_EXPONENT: Floats = [
    &op!(unary _ | Vgetexpps b32 sae),
    &op!(unary _ | Vgetexppd b64 sae),
    &Opcode::element(NO, Code::EVEX_Vgetexpss_xmm_k1z_xmm_xmmm32_sae, 4),
    &Opcode::element(NO, Code::EVEX_Vgetexpsd_xmm_k1z_xmm_xmmm64_sae, 8),
];
pub const GET_MANTISSA: Floats = [
    &op!(unary_imm _ | Vgetmantps b32 sae),
    &op!(unary_imm _ | Vgetmantpd b64 sae),
    &Opcode::element(NO, Code::EVEX_Vgetmantss_xmm_k1z_xmm_xmmm32_imm8_sae, 4),
    &Opcode::element(NO, Code::EVEX_Vgetmantsd_xmm_k1z_xmm_xmmm64_imm8_sae, 8),
];
pub const ROUND: Floats = [
    &op!(unary_imm Vroundps | Vrndscaleps b32 sae),
    &op!(unary_imm Vroundpd | Vrndscalepd b64 sae),
    &Opcode::element(Code::VEX_Vroundss_xmm_xmm_xmmm32_imm8, Code::EVEX_Vrndscaless_xmm_k1z_xmm_xmmm32_imm8_sae, 4),
    &Opcode::element(Code::VEX_Vroundsd_xmm_xmm_xmmm64_imm8, Code::EVEX_Vrndscalesd_xmm_k1z_xmm_xmmm64_imm8_sae, 8),
];

// AVX2 compares into vectors, and blends by them.
pub const CMP_EQ: Ints = [
    &op!(binary Vpcmpeqb | _).role(Role::Commutes),
    &op!(binary Vpcmpeqw | _).role(Role::Commutes),
    &op!(binary Vpcmpeqd | _).role(Role::Commutes),
    &op!(binary Vpcmpeqq | _).role(Role::Commutes),
];
pub const CMP_GT: Ints =
    [&op!(binary Vpcmpgtb | _), &op!(binary Vpcmpgtw | _), &op!(binary Vpcmpgtd | _), &op!(binary Vpcmpgtq | _)];
pub const FCMP: Floats = [
    &op!(binary_imm Vcmpps | _),
    &op!(binary_imm Vcmppd | _),
    &Opcode::element(Code::VEX_Vcmpss_xmm_xmm_xmmm32_imm8, NO, 4),
    &Opcode::element(Code::VEX_Vcmpsd_xmm_xmm_xmmm64_imm8, NO, 8),
];
const fn vex_only(codes: [Code; 2]) -> Opcode {
    Opcode::vector(codes, [NO; 3], 0)
}
const PBLENDVB: Op = &vex_only(vex!(Vpblendvb: xmm_xmm_xmmm128_xmm ymm_ymm_ymmm256_ymm));
pub const BLENDV: Ints = [
    PBLENDVB,
    PBLENDVB,
    &vex_only(vex!(Vblendvps: xmm_xmm_xmmm128_xmm ymm_ymm_ymmm256_ymm)),
    &vex_only(vex!(Vblendvpd: xmm_xmm_xmmm128_xmm ymm_ymm_ymmm256_ymm)),
];
const PMOVMSKB: Op = &vex_only(vex!(Vpmovmskb: r32_xmm r32_ymm));
/// Lanes of two bytes give two bits each.
pub const MOVMSK: Ints =
    [PMOVMSKB, PMOVMSKB, &vex_only(vex!(Vmovmskps: r32_xmm r32_ymm)), &vex_only(vex!(Vmovmskpd: r32_xmm r32_ymm))];

// AVX-512 compares into mask registers, and blends by them.
pub const K_CMP: Ints = evex_ints!(compare Vpcmp Compare, b32 b64);
pub const K_CMP_UNSIGNED: Ints = evex_ints!(compare Vpcmpu Compare, b32 b64);
pub const K_FCMP: Floats = [
    &op!(compare _ | Vcmpps b32 sae).role(Role::Compare),
    &op!(compare _ | Vcmppd b64 sae).role(Role::Compare),
    &Opcode::element(NO, Code::EVEX_Vcmpss_kr_k1_xmm_xmmm32_imm8_sae, 4),
    &Opcode::element(NO, Code::EVEX_Vcmpsd_kr_k1_xmm_xmmm64_imm8_sae, 8),
];
pub const K_BLEND: Ints = evex_ints!(binary Vpblendm Blend, b32 b64);
pub const K_TO_LANES: Ints = evex_ints!(from_mask Vpmovm2 Plain);
pub const K_FROM_LANES: Ints =
    [&op!(to_mask _ | Vpmovb2m), &op!(to_mask _ | Vpmovw2m), &op!(to_mask _ | Vpmovd2m), &op!(to_mask _ | Vpmovq2m)];
pub const K_MOVE: Ints = [
    &op!(unary _ | Vmovdqu8).role(Role::Blend),
    &op!(unary _ | Vmovdqu16).role(Role::Blend),
    &op!(unary _ | Vmovdqu32).role(Role::Blend),
    &op!(unary _ | Vmovdqu64).role(Role::Blend),
];
pub const K_STORE: Ints =
    [&op!(store _ | Vmovdqu8), &op!(store _ | Vmovdqu16), &op!(store _ | Vmovdqu32), &op!(store _ | Vmovdqu64)];

pub const MOVE: Op = &op!(unary Vmovups).role(Role::Copy);
pub const STORE: Op = &op!(store Vmovups);
pub const STORE_STREAMING: Op =
    &Opcode::vector(vex!(Vmovntps: m128_xmm m256_ymm), evex!(Vmovntps: m128_xmm m256_ymm m512_zmm), 0);
pub const MASKED_LOAD: Ints = [
    MISSING,
    MISSING,
    &vex_only(vex!(Vpmaskmovd: xmm_xmm_m128 ymm_ymm_m256)),
    &vex_only(vex!(Vpmaskmovq: xmm_xmm_m128 ymm_ymm_m256)),
];
pub const MASKED_STORE: Ints = [
    MISSING,
    MISSING,
    &vex_only(vex!(Vpmaskmovd: m128_xmm_xmm m256_ymm_ymm)),
    &vex_only(vex!(Vpmaskmovq: m128_xmm_xmm m256_ymm_ymm)),
];

macro_rules! gather {
    ($name:ident: $x:ident $y:ident, $($evex:ident)*) => {
        &Opcode::vector(vex!($name: $x $y), evex!($name: $($evex)*), 0).role(Role::Gather)
    };
}
/// By whether the indices have 64 bits, then whether the lanes do.
pub const GATHER: [[Op; 2]; 2] = [
    [
        gather!(Vpgatherdd: xmm_vm32x_xmm ymm_vm32y_ymm, xmm_k1_vm32x ymm_k1_vm32y zmm_k1_vm32z),
        gather!(Vpgatherdq: xmm_vm32x_xmm ymm_vm32x_ymm, xmm_k1_vm32x ymm_k1_vm32x zmm_k1_vm32y),
    ],
    [
        gather!(Vpgatherqd: xmm_vm64x_xmm xmm_vm64y_xmm, xmm_k1_vm64x xmm_k1_vm64y ymm_k1_vm64z),
        gather!(Vpgatherqq: xmm_vm64x_xmm ymm_vm64y_ymm, xmm_k1_vm64x ymm_k1_vm64y zmm_k1_vm64z),
    ],
];
const fn evex_only(codes: [Code; 3]) -> Opcode {
    Opcode::vector([NO; 2], codes, 0)
}
/// Laid out as [`GATHER`].
pub const SCATTER: [[Op; 2]; 2] = [
    [
        &evex_only(evex!(Vpscatterdd: vm32x_k1_xmm vm32y_k1_ymm vm32z_k1_zmm)),
        &evex_only(evex!(Vpscatterdq: vm32x_k1_xmm vm32x_k1_ymm vm32y_k1_zmm)),
    ],
    [
        &evex_only(evex!(Vpscatterqd: vm64x_k1_xmm vm64y_k1_xmm vm64z_k1_ymm)),
        &evex_only(evex!(Vpscatterqq: vm64x_k1_xmm vm64y_k1_ymm vm64z_k1_zmm)),
    ],
];

// Between a general register or memory and one lane.
const MOVD: Op = &element!(Vmovd_xmm_rm32 4).role(Role::Copy);
pub const FROM_GENERAL: Ints = [MOVD, MOVD, MOVD, &element!(Vmovq_xmm_rm64 8).role(Role::Copy)];
pub const TO_GENERAL: Ints = [EXTRACT[0], EXTRACT[1], &element!(Vmovd_rm32_xmm 4), &element!(Vmovq_rm64_xmm 8)];
pub const INSERT: Ints = [
    &element!(Vpinsrb_xmm_xmm_r32m8_imm8 1),
    &element!(Vpinsrw_xmm_xmm_r32m16_imm8 2),
    &element!(Vpinsrd_xmm_xmm_rm32_imm8 4),
    &element!(Vpinsrq_xmm_xmm_rm64_imm8 8),
];
pub const EXTRACT: Ints = [
    &element!(Vpextrb_r32m8_xmm_imm8 1),
    &element!(Vpextrw_r32m16_xmm_imm8 2),
    &element!(Vpextrd_rm32_xmm_imm8 4),
    &element!(Vpextrq_rm64_xmm_imm8 8),
];
pub const INSERTPS: Op = &element!(Vinsertps_xmm_xmm_xmmm32_imm8 4);

macro_rules! broadcast {
    ($($name:ident $source:ident $bytes:literal),*) => {
        paste!([$(&Opcode::vector(
            vex!($name: [<xmm_ $source>] [<ymm_ $source>]),
            evex!($name: [<xmm_k1z_ $source>] [<ymm_k1z_ $source>] [<zmm_k1z_ $source>]),
            0,
        )
        .reading($bytes)
        .role(Role::Broadcast)),*])
    };
}
pub const BROADCAST: Ints =
    broadcast!(Vpbroadcastb xmmm8 1, Vpbroadcastw xmmm16 2, Vpbroadcastd xmmm32 4, Vpbroadcastq xmmm64 8);
pub const BROADCAST_GENERAL: Ints = [
    &evex_only(evex!(Vpbroadcastb: xmm_k1z_r32 ymm_k1z_r32 zmm_k1z_r32)),
    &evex_only(evex!(Vpbroadcastw: xmm_k1z_r32 ymm_k1z_r32 zmm_k1z_r32)),
    &evex_only(evex!(Vpbroadcastd: xmm_k1z_r32 ymm_k1z_r32 zmm_k1z_r32)),
    &evex_only(evex!(Vpbroadcastq: xmm_k1z_r64 ymm_k1z_r64 zmm_k1z_r64)),
];

// Shuffles within each 16 bytes.
pub const PSHUFB: Op = &op!(binary Vpshufb);
pub const PSHUFD: Op = &op!(unary_imm Vpshufd b32);
pub const SHUFPS: Op = &op!(binary_imm Vshufps b32);
pub const PBLENDD: Op = &op!(binary_imm Vpblendd | _);
pub const PSRLDQ: Op =
    &Opcode::vector(vex!(shift Vpsrldq), evex!(Vpsrldq: xmm_xmmm128 ymm_ymmm256 zmm_zmmm512, imm8;), 0);
/// For the low halves, then the high halves.
pub const UNPACK: [Ints; 2] = [
    [&op!(binary Vpunpcklbw), &op!(binary Vpunpcklwd), &op!(binary Vpunpckldq b32), &op!(binary Vpunpcklqdq b64)],
    [&op!(binary Vpunpckhbw), &op!(binary Vpunpckhwd), &op!(binary Vpunpckhdq b32), &op!(binary Vpunpckhqdq b64)],
];
pub const PACK_SIGNED: Ints = [MISSING, &op!(binary Vpacksswb), &op!(binary Vpackssdw b32), MISSING];
pub const PACK_UNSIGNED: Ints = [MISSING, &op!(binary Vpackuswb), &op!(binary Vpackusdw b32), MISSING];

// Shuffles across a register, which need at least 32 bytes.
const fn wide(vex: Code, y: Code, z: Code, broadcast: u8) -> Opcode {
    Opcode::vector([NO, vex], [NO, y, z], broadcast)
}
pub const EXTRACT_HALF: Op = &wide(
    Code::VEX_Vextracti128_xmmm128_ymm_imm8,
    Code::EVEX_Vextracti32x4_xmmm128_k1z_ymm_imm8,
    Code::EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8,
    0,
);
pub const EXTRACT_QUARTER: Op = &wide(NO, NO, Code::EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8, 0);
pub const INSERT_HALF: Op = &wide(
    Code::VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
    Code::EVEX_Vinserti32x4_ymm_k1z_ymm_xmmm128_imm8,
    Code::EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8,
    0,
);
pub const PERM2I128: Op = &wide(Code::VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, NO, NO, 0);
pub const PERMQ_IMMEDIATE: Op = &wide(Code::VEX_Vpermq_ymm_ymmm256_imm8, NO, NO, 0);
pub const PERMUTE: Ints = [
    MISSING,
    &op!(binary _ | Vpermw),
    &wide(
        Code::VEX_Vpermd_ymm_ymm_ymmm256,
        Code::EVEX_Vpermd_ymm_k1z_ymm_ymmm256b32,
        Code::EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32,
        4,
    ),
    &wide(NO, Code::EVEX_Vpermq_ymm_k1z_ymm_ymmm256b64, Code::EVEX_Vpermq_zmm_k1z_zmm_zmmm512b64, 8),
];
pub const PERMUTE_TWO: Ints =
    [MISSING, &op!(binary _ | Vpermi2w), &op!(binary _ | Vpermi2d b32), &op!(binary _ | Vpermi2q b64)];

// Conversions go by the size of the source's lanes, then of the result's.
macro_rules! extend {
    ($name:ident) => {
        paste!([
            [MISSING, &op!(double [<$name bw>]), &op!(quadruple [<$name bd>]), &op!(octuple [<$name bq>])],
            [MISSING, MISSING, &op!(double [<$name wd>]), &op!(quadruple [<$name wq>])],
            [MISSING, MISSING, MISSING, &op!(double [<$name dq>])],
        ])
    };
}
pub const ZERO_EXTEND: [Ints; 3] = extend!(Vpmovzx);
pub const SIGN_EXTEND: [Ints; 3] = extend!(Vpmovsx);
pub const TRUNCATE: [Ints; 4] = [
    [MISSING; 4],
    [&op!(to_half _ | Vpmovwb), MISSING, MISSING, MISSING],
    [&op!(to_quarter _ | Vpmovdb), &op!(to_half _ | Vpmovdw), MISSING, MISSING],
    [&op!(to_eighth _ | Vpmovqb), &op!(to_quarter _ | Vpmovqw), &op!(to_half _ | Vpmovqd), MISSING],
];

/// By whether the source has 64 bits, then whether the result does.
pub type Conversions = [[Op; 2]; 2];

pub const FLOAT_TO_FLOAT: Conversions =
    [[MISSING, &op!(double Vcvtps2pd b32 sae)], [&op!(halve Vcvtpd2ps b64 er), MISSING]];
pub const FROM_HALF: Op =
    &Opcode::vector(vex!(double Vcvtph2ps), evex!(Vcvtph2ps: xmm_k1z_xmmm64 ymm_k1z_xmmm128 zmm_k1z_ymmm256_sae), 0);
pub const TO_HALF: Op = &Opcode::vector(
    vex!(Vcvtps2ph: xmmm64_xmm_imm8 xmmm128_ymm_imm8),
    evex!(Vcvtps2ph: xmmm64_k1z_xmm_imm8 xmmm128_k1z_ymm_imm8 ymmm256_k1z_zmm_imm8_sae),
    0,
);
pub const SIGNED_TO_FLOAT: Conversions = [
    [&op!(unary Vcvtdq2ps b32 er), &op!(double Vcvtdq2pd b32 er)],
    [&op!(halve _ | Vcvtqq2ps b64 er), &op!(unary _ | Vcvtqq2pd b64 er)],
];
pub const UNSIGNED_TO_FLOAT: Conversions = [
    [&op!(unary _ | Vcvtudq2ps b32 er), &op!(double _ | Vcvtudq2pd b32 er)],
    [&op!(halve _ | Vcvtuqq2ps b64 er), &op!(unary _ | Vcvtuqq2pd b64 er)],
];
pub const FLOAT_TO_SIGNED: Conversions = [
    [&op!(unary Vcvttps2dq b32 sae), &op!(double _ | Vcvttps2qq b32 sae)],
    [&op!(halve Vcvttpd2dq b64 sae), &op!(unary _ | Vcvttpd2qq b64 sae)],
];
pub const FLOAT_TO_UNSIGNED: Conversions = [
    [&op!(unary _ | Vcvttps2udq b32 sae), &op!(double _ | Vcvttps2uqq b32 sae)],
    [&op!(halve _ | Vcvttpd2udq b64 sae), &op!(unary _ | Vcvttpd2uqq b64 sae)],
];

pub const SCALAR_FLOAT_TO_FLOAT: Conversions =
    [[MISSING, &float!(Vcvtss2sd xmmm32 4 sae)], [&float!(Vcvtsd2ss xmmm64 8 er), MISSING]];
pub const SCALAR_SIGNED_TO_FLOAT: Conversions = [
    [&element!(Vcvtsi2ss_xmm_xmm_rm32 4 er), &element!(Vcvtsi2sd_xmm_xmm_rm32 4 er)],
    [&element!(Vcvtsi2ss_xmm_xmm_rm64 8 er), &element!(Vcvtsi2sd_xmm_xmm_rm64 8 er)],
];
pub const SCALAR_FLOAT_TO_SIGNED: Conversions = [
    [&element!(Vcvttss2si_r32_xmmm32 4 sae), &element!(Vcvttss2si_r64_xmmm32 4 sae)],
    [&element!(Vcvttsd2si_r32_xmmm64 8 sae), &element!(Vcvttsd2si_r64_xmmm64 8 sae)],
];
/// For single, then double precision.
pub const UCOMIS: [Op; 2] = [&element!(Vucomiss_xmm_xmmm32 4 sae), &element!(Vucomisd_xmm_xmmm64 8 sae)];
