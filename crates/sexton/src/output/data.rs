//! JSON and YAML.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::Value;

use super::DataFormat;

fn yaml(value: &impl Serialize) -> io::Result<String> {
    serde_saphyr::to_string(value).map_err(io::Error::other)
}

pub(crate) fn print(format: DataFormat, value: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        DataFormat::Json => {
            serde_json::to_writer_pretty(&mut out, value)?;
            writeln!(out)?;
        }
        DataFormat::Yaml => out.write_all(yaml(value)?.as_bytes())?,
    }
    out.flush()
}

/// Prints Kubernetes objects as they come: a `List` with one to a line, or one document each.
pub(crate) fn print_objects(
    format: DataFormat,
    objects: impl Iterator<Item = Value>,
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        DataFormat::Json => {
            write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
            for (index, object) in objects.enumerate() {
                write!(out, "{}\n{object}", if index == 0 { "" } else { "," })?;
            }
            writeln!(out, "\n]}}")?;
        }
        DataFormat::Yaml => {
            let mut objects = objects.peekable();
            if objects.peek().is_none() {
                writeln!(out, "apiVersion: v1\nkind: List\nitems: []")?;
            }
            for object in objects {
                write!(out, "---\n{}", yaml(&object)?)?;
            }
        }
    }
    out.flush()
}
