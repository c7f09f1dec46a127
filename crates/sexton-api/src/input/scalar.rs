use serde_json::{Number, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// YAML 1.1, as `kubectl apply` reads it: `yes` is true and `010` is 8. A policy must mean
    /// the same with `-f` as in a cluster.
    Applied,
    /// YAML 1.2, which reads all that kubectl or `yq` prints as it was meant.
    Printed,
}

impl Dialect {
    pub(super) fn resolve(self, text: &str) -> Value {
        let old = self == Self::Applied;
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Value::Null,
            "true" | "True" | "TRUE" => true.into(),
            "false" | "False" | "FALSE" => false.into(),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" if old => true.into(),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" if old => false.into(),
            _ => self.number(text).map_or_else(|| text.into(), Value::Number),
        }
    }

    fn number(self, text: &str) -> Option<Number> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let old = self == Self::Applied;
        let digits = if old { unsigned.replace('_', "") } else { unsigned.to_owned() };
        let (radix, whole) = match digits.split_at_checked(2) {
            Some(("0x", rest)) => (16, rest),
            Some(("0o", rest)) => (8, rest),
            Some(("0b", rest)) if old => (2, rest),
            Some(_) if old && digits.starts_with('0') => (8, digits.as_str()),
            _ => (10, digits.as_str()),
        };
        let sign = if text.starts_with('-') { "-" } else { "" };
        let integer = i64::from_str_radix(&format!("{sign}{whole}"), radix).ok().map(Number::from);
        integer.or_else(|| Number::from_f64(format!("{sign}{digits}").parse().ok()?))
    }
}
