use clap::Args;
use clap::builder::PossibleValuesParser;
use sexton_api::resource::json_schema::{json_schema, kinds};

use crate::failure::Failure;
use crate::output::{DataFormat, data};

/// Print a JSON Schema, with which an editor completes and checks Sexton's files
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton schema > sexton.json
  sexton schema NodePolicy")]
pub(crate) struct Schema {
    /// Only for this kind [default: all]
    #[arg(ignore_case = true, value_parser = PossibleValuesParser::new(kinds()))]
    kind: Option<String>,
}

impl Schema {
    pub(crate) fn execute(self) -> Result<(), Failure> {
        let kind = self.kind.and_then(|word| kinds().find(|it| it.eq_ignore_ascii_case(&word)));
        Ok(data::print(DataFormat::Json, &json_schema(kind))?)
    }
}
