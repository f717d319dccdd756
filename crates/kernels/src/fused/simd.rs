//! Vectors of the width that the processor turns out to have.

use std::ops::{Add, Div, Mul, Sub};

use pulp::Simd;

/// An instruction set, with the proof that the processor has it.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// The lanes of AVX-512 without its instructions, so that any machine tests the logic at that width.
    #[cfg(test)]
    Emulated(pulp::Scalar512b),
}

/// Runs `$work` with `$simd` as the [`Simd`] of an [`Isa`]. Only code that is inlined into it gets those instructions.
macro_rules! with_simd {
    ($isa:expr, |$simd:ident| $work:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512($simd) => $crate::fused::simd::vectorise(
                $simd,
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2($simd) => $crate::fused::simd::vectorise(
                $simd,
                #[inline(always)]
                || $work,
            ),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon($simd) => $crate::fused::simd::vectorise(
                $simd,
                #[inline(always)]
                || $work,
            ),
            #[cfg(test)]
            Isa::Emulated($simd) => $work,
        }
    };
}

/// The bound makes the closure one that is called once. Any other is called through a shim that may not be inlined,
/// which leaves every instruction a function call.
#[inline(always)]
pub fn vectorise<R>(simd: impl Simd, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// Runs `$work` for each [`Span`] of a row of `$len` values. It is compiled twice, so that whole vectors pay nothing
/// for the part of one at the end.
macro_rules! for_spans {
    ($span:ident in $simd:expr, $len:expr => $work:block) => {{
        let (len, lanes): (usize, usize) = ($len, $crate::fused::simd::lanes($simd));
        for vector in 0..len / lanes {
            let $span = $crate::fused::simd::Span { simd: $simd, start: vector * lanes, len: lanes };
            $work
        }
        if len % lanes > 0 {
            let $span = $crate::fused::simd::Span { simd: $simd, start: len - len % lanes, len: len % lanes };
            $work
        }
    }};
}

/// An array with `$value` for each index. Unlike `array::from_fn`, it is sure to be inlined.
macro_rules! array_of {
    ($index:ident < $count:expr => $value:expr; $filler:expr) => {{
        let mut items = [$filler; $count];
        #[allow(clippy::needless_range_loop)]
        for $index in 0..$count {
            items[$index] = $value;
        }
        items
    }};
}

impl Isa {
    /// Those of this processor, the widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let all: [Option<Self>; _] = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            #[cfg(test)]
            Some(Self::Emulated(pulp::Scalar512b)),
        ];
        all.into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            #[cfg(test)]
            Self::Emulated(_) => "emulated",
        }
    }

    pub fn lanes(self) -> usize {
        with_simd!(self, |simd| lanes(simd))
    }
}

#[inline(always)]
pub fn lanes<S: Simd>(_: S) -> usize {
    S::F32_LANES
}

/// One register of f32.
#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(pub S, pub S::f32s);

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector(simd, simd.splat_f32s(value))
}

macro_rules! operators {
    ($($name:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $name for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }

        impl<S: Simd> $name<f32> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(splat(self.0, other))
            }
        }
    )*};
}
operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> Vector<S> {
    /// `self × factor + term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, term.1))
    }

    /// `self + factor × other`.
    #[inline(always)]
    pub fn plus(self, factor: f32, other: Self) -> Self {
        other.mul_add(splat(self.0, factor), self)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f32s(self.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }

    /// The larger of two. If `other` is NaN, so is the result, except with NEON.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.1))
    }

    /// `yes` where `self < bound`, and `no` elsewhere, also where either is NaN.
    #[inline(always)]
    pub fn if_below(self, bound: Self, yes: Self, no: Self) -> Self {
        Self(self.0, self.0.select_f32s(self.0.less_than_f32s(self.1, bound.1), yes.1, no.1))
    }

    #[inline(always)]
    pub fn if_equal(self, other: Self, yes: Self, no: Self) -> Self {
        Self(self.0, self.0.select_f32s(self.0.equal_f32s(self.1, other.1), yes.1, no.1))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }
}

/// The place of one vector in a row. The lanes past `len` load as 0, and are not stored.
#[derive(Clone, Copy)]
pub struct Span<S: Simd> {
    pub simd: S,
    pub start: usize,
    pub len: usize,
}

impl<S: Simd> Span<S> {
    /// The same place in a row that starts at `offset`.
    #[inline(always)]
    pub fn after(self, offset: usize) -> Self {
        Self { start: self.start + offset, ..self }
    }

    #[inline(always)]
    pub fn load(self, row: &[f32]) -> Vector<S> {
        let values = &row[self.start..self.start + self.len];
        Vector(
            self.simd,
            if self.len == S::F32_LANES {
                S::as_simd_f32s(values).0[0]
            } else {
                self.simd.partial_load_f32s(values)
            },
        )
    }

    #[inline(always)]
    pub fn store(self, row: &mut [f32], vector: Vector<S>) {
        let values = &mut row[self.start..self.start + self.len];
        if self.len == S::F32_LANES {
            S::as_mut_simd_f32s(values).0[0] = vector.1;
        } else {
            self.simd.partial_store_f32s(values, vector.1);
        }
    }

    #[inline(always)]
    pub fn add_to(self, row: &mut [f32], vector: Vector<S>) {
        self.store(row, self.load(row) + vector);
    }
}
