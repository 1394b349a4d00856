//! Vertical axes: where a value lies, and which values get a tick.

/// What an axis shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// A ratio of times, labelled as a percentage above 1.
    Overhead,
    /// The same, on an even axis however far apart the values are.
    PlainOverhead,
    /// A ratio, labelled as a multiple.
    Ratio,
    /// Any positive amount.
    Amount,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spacing {
    Linear,
    Logarithmic,
    /// Linear within about 1% of a ratio of 1, and logarithmic in the distance beyond. A cell known
    /// to 0.2% stays readable beside an oversubscribed one known to 50%.
    Magnified,
}

#[derive(Debug)]
pub struct Scale {
    quantity: Quantity,
    spacing: Spacing,
    /// The ends of the axis, as `Spacing::stretch` gives them.
    ends: (f64, f64),
}

impl Spacing {
    fn stretch(self, value: f64) -> f64 {
        match self {
            Spacing::Linear => value,
            Spacing::Logarithmic => value.ln(),
            Spacing::Magnified => (value.ln() / 0.01).asinh(),
        }
    }
}

impl Scale {
    /// An axis that holds all the `values` that are finite and positive.
    pub fn holding(quantity: Quantity, values: impl Iterator<Item = f64>) -> Scale {
        let (low, high) = values
            .filter(|value| value.is_normal() && *value > 0.0)
            .map(|value| (value, value))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or((1.0, 1.0));
        let is_wide = high.max(1.0) - low.min(1.0) >= 0.15;
        let (spacing, low, high) = match quantity {
            Quantity::Amount if high / low > 8.0 => (Spacing::Logarithmic, low, high),
            Quantity::Amount => (Spacing::Linear, 0.0, high),
            Quantity::Overhead if is_wide => (Spacing::Magnified, low.min(0.995), high.max(1.005)),
            Quantity::Ratio if is_wide => (Spacing::Logarithmic, low.min(0.95), high.max(1.05)),
            _ => (Spacing::Linear, low.min(0.995), high.max(1.005)),
        };
        let (low, high) = (spacing.stretch(low), spacing.stretch(high));
        let margin = (high - low) * 0.07;
        let from_zero = spacing == Spacing::Linear && quantity == Quantity::Amount;
        Scale {
            quantity,
            spacing,
            ends: (if from_zero { 0.0 } else { low - margin }, high + margin),
        }
    }

    /// How far up the axis a value lies, from 0 to 1. An unbounded one lies at the end.
    pub fn height(&self, value: f64) -> f64 {
        self.unclamped(value.max(0.0)).clamp(0.0, 1.0)
    }

    fn unclamped(&self, value: f64) -> f64 {
        (self.spacing.stretch(value) - self.ends.0) / (self.ends.1 - self.ends.0)
    }

    /// Words for the axis label, if the spacing is not even.
    pub fn remark(&self) -> &'static str {
        match self.spacing {
            Spacing::Linear => "",
            Spacing::Logarithmic => ", log scale",
            Spacing::Magnified => ", log scale beyond ±1%",
        }
    }

    /// Values and their labels, at least `gap` of the axis apart, and including `wanted`.
    pub fn ticks(&self, gap: f64, wanted: Option<f64>) -> Vec<(f64, String)> {
        let mut ticks: Vec<f64> = Vec::new();
        let one = (self.quantity != Quantity::Amount).then_some(1.0);
        for value in one.into_iter().chain(wanted).chain(self.candidates()) {
            let height = self.unclamped(value);
            let clear = ticks.iter().all(|&tick| (self.unclamped(tick) - height).abs() >= gap);
            if clear && (0.0..=1.0).contains(&height) {
                ticks.push(value);
            }
        }
        ticks.sort_by(f64::total_cmp);
        ticks.into_iter().map(|value| (value, self.label(value))).collect()
    }

    /// Round values, the roundest first.
    fn candidates(&self) -> Vec<f64> {
        let decades = |digit: f64| (-12..=12).map(move |power| digit * 10_f64.powi(power));
        match self.spacing {
            Spacing::Linear => {
                let (low, high) = self.ends;
                let steps = [1.0, 2.0, 5.0].into_iter().flat_map(decades);
                let step = steps.filter(|step| (high - low) / step <= 7.5).reduce(f64::min);
                let step = step.unwrap_or(high - low);
                (0..9).map(|index| ((low / step).floor() + f64::from(index)) * step).collect()
            }
            Spacing::Logarithmic => {
                let mut digits = vec![1.0, 2.0, 5.0];
                if self.ends.1 - self.ends.0 < 2.0 {
                    digits.extend([3.0, 1.5, 7.0, 4.0, 8.0, 1.2, 6.0, 9.0, 1.1]);
                }
                digits.into_iter().flat_map(decades).collect()
            }
            Spacing::Magnified => {
                let percent = [
                    1, -1, 5, -5, 20, -20, 100, -50, 900, -90, 9900, 99_900, 2, -2, 10, -10, 50,
                    200,
                ];
                percent.into_iter().map(|percent| 1.0 + f64::from(percent) / 100.0).collect()
            }
        }
    }

    fn label(&self, value: f64) -> String {
        match self.quantity {
            Quantity::Overhead | Quantity::PlainOverhead => {
                match round_number((value - 1.0) * 100.0) {
                    zero if zero == "0" => zero,
                    _ if value >= 10.0 => format!("{}×", round_number(value)),
                    above if value > 1.0 => format!("+{above}%"),
                    below => format!("{}%", below.replace('-', "−")),
                }
            }
            Quantity::Ratio => format!("{}×", round_number(value)),
            Quantity::Amount => round_number(value),
        }
    }
}

/// A number without the error that binary fractions add to it.
pub fn round_number(value: f64) -> String {
    ((value * 1e9).round() / 1e9 + 0.0).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(quantity: Quantity, values: &[f64]) -> Vec<String> {
        let scale = Scale::holding(quantity, values.iter().copied());
        scale.ticks(0.08, None).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels(Quantity::Overhead, &[0.98, 1.06]), ["−2%", "0", "+2%", "+4%", "+6%"]);
        assert_eq!(labels(Quantity::Amount, &[0.1, 0.3]).join(" "), "0 0.05 0.1 0.15 0.2 0.25 0.3");
        assert_eq!(labels(Quantity::Amount, &[1.0, 50.0]).join(" "), "1 2 5 10 20 50");
    }

    #[test]
    fn a_narrow_interval_stays_readable_beside_a_wide_one() {
        let scale = Scale::holding(Quantity::Overhead, [0.5, 2.0].into_iter());
        assert!(scale.height(1.005) - scale.height(0.995) > 0.08);
        assert!(scale.height(1.05) - scale.height(1.0) > 0.2);
    }

    #[test]
    fn unbounded_values_lie_at_the_ends() {
        for quantity in [Quantity::Overhead, Quantity::Ratio, Quantity::Amount] {
            let scale = Scale::holding(quantity, [0.0, 0.1, 3.0, f64::INFINITY].into_iter());
            assert_eq!((scale.height(0.0), scale.height(f64::INFINITY)), (0.0, 1.0));
        }
    }
}
