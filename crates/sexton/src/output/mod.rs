//! How results and messages look. Results go to stdout, and all else to stderr.

mod balance;
pub(crate) mod board;
pub(crate) mod data;
mod entry;
pub(crate) mod explanation;
pub(crate) mod forecast;
pub(crate) mod history;
pub(crate) mod images;
pub(crate) mod launches;
pub(crate) mod messages;
pub(crate) mod node_explanation;
mod nodes;
pub(crate) mod plan;
mod terminal;
mod words;

use clap::ValueEnum;
pub(crate) use terminal::harmless;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Json,
    Yaml,
}

/// The formats that programs read.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum DataFormat {
    Json,
    Yaml,
}

impl Format {
    fn for_programs(self) -> Option<DataFormat> {
        match self {
            Self::Table => None,
            Self::Json => Some(DataFormat::Json),
            Self::Yaml => Some(DataFormat::Yaml),
        }
    }
}
