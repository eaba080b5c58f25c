//! `exp` and `log` without branches or calls, so that loops over them vectorise.
//! Each is within a few units in the last place, and gives the same bits on every back end.

/// ln 2 in two parts, the first short enough that its product with an exponent is exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// Adding this rounds a small float to a whole number, which is then in the low bits.
const SHIFT: f64 = (3u64 << 51) as f64;

/// The coefficients `1 / f(0)`, `1 / f(1)`, and so on.
macro_rules! reciprocals {
    ($($n:literal)*) => { [$(1.0 / $n as f64),*] };
}

/// Estrin's scheme, whose short chains of dependent steps keep the vector units busy.
#[inline(always)]
fn polynomial(c: [f64; 12], x: f64) -> f64 {
    let square = x * x;
    let cubic = |k: usize| (c[k] + c[k + 1] * x) + (c[k + 2] + c[k + 3] * x) * square;
    let fourth = square * square;
    cubic(0) + (cubic(4) + cubic(8) * fourth) * fourth
}

/// 2 to the whole power that `shifted` holds in its low bits.
#[inline(always)]
fn power_of_two(shifted: f64) -> f64 {
    f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// Infinite a little before floats are, and 0 a little before they would be subnormal.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let shifted = x * std::f64::consts::LOG2_E + SHIFT;
    let whole = shifted - SHIFT;
    let r = (x - whole * LN_2[0]) - whole * LN_2[1];
    let series = reciprocals!(1 2 6 24 120 720 5040 40320 362880 3628800 39916800 479001600);
    let result = (1.0 + r * polynomial(series, r)) * power_of_two(shifted);
    if x > 709.0 {
        f64::INFINITY
    } else if x < -708.0 {
        0.0
    } else {
        result
    }
}

/// NaN unless `x` is a positive normal float.
#[inline(always)]
pub fn log(x: f64) -> f64 {
    // x is m × 2^e, with m between √½ and √2.
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let e = f64::from_bits(SHIFT.to_bits() + (bits >> 52)) - (SHIFT + 1023.0);
    let m = f64::from_bits((bits & ((1 << 52) - 1)) + std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let s = (m - 1.0) / (m + 1.0);
    let artanh = s + s * (s * s) * polynomial(reciprocals!(3 5 7 9 11 13 15 17 19 21 23 25), s * s);
    let result = e * LN_2[0] + (2.0 * artanh + e * LN_2[1]);
    if (f64::MIN_POSITIVE..=f64::MAX).contains(&x) { result } else { f64::NAN }
}

/// The standard normal distribution function, which is computed lane by lane.
pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_the_system_library() {
        for k in -70_000..70_000 {
            let x = f64::from(k) * 0.010_003;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            for y in [x.exp(), 1.0 + x * 1e-9, 1.0 + x * 1e-3] {
                assert!((log(y) - y.ln()).abs() <= 1e-15 * y.ln().abs(), "log({y})");
            }
        }
        assert_eq!([exp(0.0), exp(-1e9), exp(1e9)], [1.0, 0.0, f64::INFINITY]);
        assert!(
            [0.0, -1.0, f64::NAN].map(log).iter().all(|x| x.is_nan()) && exp(f64::NAN).is_nan()
        );
    }
}
