//! CEL expressions over a pod or a node: checked when they are loaded, and bounded in size and cost.

mod check;
mod cost;
mod name_pattern;
mod pattern;
mod shape;
mod view;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, Value};

pub use self::name_pattern::{NamePattern, NamePatternError};
use self::pattern::Pattern;
use self::shape::Object;
use crate::model::{Annotations, Node, Pod, Withheld};
use crate::select::{Doubt, Missing};
use crate::text::{Text, shorten};
use crate::work::{Bound, Extent, MOST_STEPS_AT_ONCE};

const MOST_BYTES: usize = 2048;
const DEEPEST_NESTING: u16 = 32;
/// The most that patterns may take between them when compiled.
pub const PATTERN_BYTES: usize = 1 << 20;
/// Stands in for `matches`, which would compile its pattern at every call.
const COMPILED_MATCHES: &str = "@matches";

static ENVIRONMENT: LazyLock<Result<Arc<Env>, String>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.add_extension(cel::extensions::strings).map_err(|error| error.to_string())?;
    Ok(Arc::new(environment))
});

/// A CEL expression that gives a boolean and names only fields that exist.
#[derive(Debug, Clone)]
pub struct Expression {
    checked: Arc<Checked>,
    work: Arc<Bound>,
    pattern_bytes: usize,
}

#[derive(Debug)]
struct Checked {
    tree: IdedExpr,
    patterns: Vec<Pattern>,
    annotation_keys: Vec<Text>,
    fields: BTreeSet<&'static str>,
}

impl Checked {
    fn reads(&self, field: &str) -> bool {
        self.fields.contains(field)
    }

    fn pattern(&self, index: i64) -> Option<&Pattern> {
        self.patterns.get(usize::try_from(index).ok()?)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ExpressionError {
    #[error("the expression has {0} bytes, and the limit is {MOST_BYTES}")]
    TooLong(usize),
    #[error("at character {column} of the expression: {message}")]
    Syntax { column: isize, message: String },
    #[error("{0}")]
    Invalid(String),
    #[error(
        "the expression could take {0} steps or more, and the limit is {MOST_STEPS_AT_ONCE}: nest fewer loops"
    )]
    TooCostly(u64),
}

impl Expression {
    /// Parses and checks an expression about `pod`.
    pub fn new(source: &str) -> Result<Self, ExpressionError> {
        Self::about(Object::Pod, source, &mut { PATTERN_BYTES })
    }

    /// The same for one of several, whose patterns share the `room` that is left of [`PATTERN_BYTES`].
    /// One that is refused has used some too.
    pub fn within(source: &str, room: &mut usize) -> Result<Self, ExpressionError> {
        Self::about(Object::Pod, source, room)
    }

    /// Parses and checks an expression about `node`.
    pub fn about_a_node(source: &str) -> Result<Self, ExpressionError> {
        Self::about(Object::Node, source, &mut { PATTERN_BYTES })
    }

    fn about(subject: Object, source: &str, room: &mut usize) -> Result<Self, ExpressionError> {
        if source.len() > MOST_BYTES {
            return Err(ExpressionError::TooLong(source.len()));
        }
        let parser = PrattParser::new().max_recursion_depth(DEEPEST_NESTING);
        let tree = parser.enable_optional_syntax(true).parse(source).map_err(|errors| {
            let first = errors.errors.into_iter().next();
            let (column, message) = first.map_or((1, String::new()), |it| (it.pos.1, it.msg));
            ExpressionError::Syntax { column, message }
        })?;
        let room_before = *room;
        let checked = check::check(tree, subject, room).map_err(ExpressionError::Invalid)?;
        let work = cost::work(&checked, subject);
        match work.steps_at(Extent::ASSUMED) {
            ..=MOST_STEPS_AT_ONCE => Ok(Self {
                checked: checked.into(),
                work: work.into(),
                pattern_bytes: room_before - *room,
            }),
            steps => Err(ExpressionError::TooCostly(steps)),
        }
    }

    pub(crate) fn annotation_keys(&self) -> &[Text] {
        &self.checked.annotation_keys
    }

    pub(crate) fn work(&self) -> Bound {
        Bound::clone(&self.work)
    }

    pub(crate) fn pattern_bytes(&self) -> usize {
        self.pattern_bytes
    }

    pub(crate) fn evaluate(&self, pod: &Pod) -> Result<bool, Doubt> {
        self.run("pod", &pod.annotations, Extent::of(pod), || view::of(pod, &self.checked))
    }

    pub(crate) fn evaluate_node(&self, node: &Node) -> Result<bool, Doubt> {
        let value = || view::of_node(node, self.annotation_keys());
        self.run("node", &node.meta.annotations, Extent::of_node(node), value)
    }

    fn run(
        &self,
        variable: &str,
        annotations: &Annotations,
        extent: Extent,
        value: impl FnOnce() -> Value,
    ) -> Result<bool, Doubt> {
        let withheld = |key: &&Text| annotations.get(key) == Some(Err(Withheld));
        if let Some(key) = self.annotation_keys().iter().find(withheld) {
            return Err(Doubt::Missing(Missing::Annotation(key.clone())));
        }
        let steps = self.work.steps_at(extent.reading(self.annotation_keys(), annotations));
        if steps > MOST_STEPS_AT_ONCE {
            return Err(Doubt::Expression(format!(
                "with this {variable}'s lists and text it could take {steps} steps, and the limit is {MOST_STEPS_AT_ONCE}"
            )));
        }
        let mut context = Context::with_env(ENVIRONMENT.clone().map_err(Doubt::Expression)?);
        context.add_variable_from_value(variable, value());
        if !self.checked.patterns.is_empty() {
            let checked = Arc::clone(&self.checked);
            let matches = move |text: Arc<String>, index: i64| {
                let found = checked.pattern(index).and_then(|pattern| pattern.is_match(&text));
                found.ok_or_else(|| ExecutionError::function_error("matches", "it has no pattern"))
            };
            context
                .add_function(COMPILED_MATCHES, matches)
                .map_err(|error| Doubt::Expression(error.to_string()))?;
        }
        match context.resolve(&self.checked.tree) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err(Doubt::Expression("it did not give true or false".into())),
            Err(error) => Err(Doubt::Expression(shorten(&error.to_string()))),
        }
    }
}
