use std::path::{Path, PathBuf};

use clap::Args;
use sexton_api::input::{POLICY_FILE_LIMIT, SourceFile};
use sexton_api::resource::policy_test::PolicyTest;
use sexton_core::history::Kind;

use super::gather::{Needs, SourceFlags};
use super::preview::Preview;
use crate::failure::Failure;
use crate::flags::ClusterFlags;
use crate::output::expectations::{Decisions, Suite, TestFormat, print};
use crate::output::messages;

/// Check what policies make of snapshots, with no cluster
#[derive(Args)]
#[command(after_help = "\
Examples:
  sexton test tests/
  sexton test tests/ -o junit > report.xml")]
pub(crate) struct Test {
    /// A file with PolicyTests, or a folder to look through
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: TestFormat,
}

impl Test {
    pub(crate) async fn execute(self) -> Result<(), Failure> {
        let mut suites = Vec::new();
        for (path, test) in self.find()? {
            let suite = match messages::collect(Box::pin(preview(&test, &path))).await.0 {
                Ok(mut preview) => {
                    let plans = preview.plan();
                    let policies: Vec<_> = preview
                        .in_force
                        .resources
                        .iter()
                        .filter(|it| it.identity.kind.is_policy())
                        .map(|it| it.identity.name.as_str())
                        .collect();
                    Suite::new(
                        &test,
                        &path,
                        &Decisions::new(&preview.snapshot.cluster, &plans),
                        &policies,
                    )
                }
                Err(failure) => Suite::broken(&test, &path, failure.to_string()),
            };
            suites.push(suite);
        }
        let printed = print(&suites, self.output);
        match (
            suites.iter().filter(|it| it.is_broken()).count(),
            suites.iter().filter(|it| !it.has_passed()).count(),
        ) {
            (0, 0) => Ok(printed?),
            (0, failed) => {
                Err(Failure::running(format!("{failed} of {} tests failed", suites.len())))
            }
            (broken, _) => {
                Err(Failure::input(format!("{broken} of {} tests could not be run", suites.len())))
            }
        }
    }

    fn find(&self) -> Result<Vec<(PathBuf, PolicyTest)>, Failure> {
        let (mut tests, mut has_errors) = (Vec::new(), false);
        for given in &self.paths {
            let before = tests.len();
            for (path, source) in
                SourceFile::read_tree(given, POLICY_FILE_LIMIT).map_err(Failure::input)?
            {
                // A folder may have templates, dumps and other files that are not ours to read.
                if given.is_dir()
                    && !source.text.contains("PolicyTest")
                    && !source.text.contains("expect:")
                {
                    continue;
                }
                match PolicyTest::read(&source) {
                    Ok(found) => tests.extend(found.into_iter().map(|it| (path.clone(), it))),
                    Err(errors) => {
                        errors.iter().for_each(messages::diagnostic);
                        has_errors = true;
                    }
                }
            }
            if tests.len() == before && !has_errors {
                return Err(Failure::input(format!(
                    "there is no PolicyTest in {}",
                    given.display()
                )));
            }
        }
        if has_errors {
            Err(Failure::input("the tests have errors, so none was run"))
        } else {
            Ok(tests)
        }
    }
}

async fn preview(test: &PolicyTest, path: &Path) -> Result<Preview, Failure> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let cluster = ClusterFlags::for_a_namespace(test.namespace.clone());
    let preview = SourceFlags::of_a_test(test, folder).gather(&cluster, Needs::default()).await?;
    if !preview.in_force.has_policies() {
        return Err(Failure::input("neither its files nor its snapshots have a policy"));
    }
    if let Some(why) = preview.in_force.nodes_unjudged
        && test.expectations.iter().any(|it| it.kind == Kind::Node)
    {
        return Err(Failure::input(format!(
            "it has an expectation of a node, and no node can be judged: {why}"
        )));
    }
    Ok(Preview { ignores_schedules: test.ignores_schedules, ..preview })
}
