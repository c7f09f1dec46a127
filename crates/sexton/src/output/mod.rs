//! How results and messages look. Results go to stdout, and all else to stderr.

mod balance;
pub(crate) mod board;
mod board_rows;
pub(crate) mod conformance;
pub(crate) mod data;
pub(crate) mod diff;
mod entry;
pub(crate) mod expectations;
pub(crate) mod explanation;
pub(crate) mod first_policies;
pub(crate) mod forecast;
pub(crate) mod history;
pub(crate) mod image_policies;
pub(crate) mod images;
pub(crate) mod launches;
pub(crate) mod maintenance;
pub(crate) mod messages;
pub(crate) mod node_explanation;
mod nodes;
pub(crate) mod plan;
pub(crate) mod problems;
pub(crate) mod scan;
pub(crate) mod status;
mod terminal;
mod words;
mod work;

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
    pub(crate) fn for_programs(self) -> Option<DataFormat> {
        match self {
            Self::Table => None,
            Self::Json => Some(DataFormat::Json),
            Self::Yaml => Some(DataFormat::Yaml),
        }
    }
}
