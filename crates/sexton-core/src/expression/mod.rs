//! CEL expressions over a pod or a node: checked when they are loaded, and bounded in size and cost.

mod check;
mod shape;
mod view;

use std::sync::{Arc, LazyLock};

use cel::parser::PrattParser;
use cel::{Context, Env, IdedExpr, Value};
use regex::Regex;

use self::shape::Object;
use crate::model::{Annotations, Node, Pod, Withheld};
use crate::rule::Doubt;
use crate::select::Missing;
use crate::text::{Text, shorten};

const MOST_BYTES: usize = 2048;
const DEEPEST_NESTING: u16 = 32;
/// Steps that one evaluation may take.
const COST_LIMIT: u64 = 100_000;
/// How long a pod's lists are taken to be when an expression is loaded.
const ASSUMED_LIST_LENGTH: u64 = 32;
/// Stands in for `matches`, which would compile its pattern at every call.
const COMPILED_MATCHES: &str = "@matches";

static ENVIRONMENT: LazyLock<Result<Arc<Env>, String>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.add_extension(cel::extensions::strings).map_err(|error| error.to_string())?;
    Ok(Arc::new(environment))
});

/// A CEL expression that gives a boolean and names only fields that exist.
#[derive(Debug, Clone)]
pub struct Expression(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    tree: IdedExpr,
    patterns: Vec<Regex>,
    annotation_keys: Vec<Text>,
    cost: u64,
    loop_depth: u32,
}

/// Why an expression is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum ExpressionError {
    #[error("the expression has {0} bytes, and the limit is {MOST_BYTES}")]
    TooLong(usize),
    #[error("at character {column} of the expression: {message}")]
    Syntax { column: isize, message: String },
    #[error("{0}")]
    Invalid(String),
    #[error("the expression could take {0} steps, and the limit is {COST_LIMIT}: nest fewer loops")]
    TooCostly(u64),
}

impl Expression {
    /// Parses and checks an expression about `pod`.
    pub fn new(source: &str) -> Result<Self, ExpressionError> {
        Self::about(Object::Pod, source)
    }

    /// Parses and checks an expression about `node`.
    pub fn about_a_node(source: &str) -> Result<Self, ExpressionError> {
        Self::about(Object::Node, source)
    }

    fn about(subject: Object, source: &str) -> Result<Self, ExpressionError> {
        if source.len() > MOST_BYTES {
            return Err(ExpressionError::TooLong(source.len()));
        }
        let parser = PrattParser::new().max_recursion_depth(DEEPEST_NESTING);
        let tree = parser.enable_optional_syntax(true).parse(source).map_err(|errors| {
            let first = errors.errors.into_iter().next();
            let (column, message) = first.map_or((1, String::new()), |it| (it.pos.1, it.msg));
            ExpressionError::Syntax { column, message }
        })?;
        let checked = check::check(tree, subject).map_err(ExpressionError::Invalid)?;
        if checked.cost > COST_LIMIT {
            return Err(ExpressionError::TooCostly(checked.cost));
        }
        Ok(Self(Arc::new(checked)))
    }

    pub(crate) fn annotation_keys(&self) -> &[Text] {
        &self.0.annotation_keys
    }

    pub(crate) fn evaluate(&self, pod: &Pod) -> Result<bool, Doubt> {
        let value = || view::of(pod, self.annotation_keys());
        self.run("pod", &pod.annotations, view::longest_list(pod), value)
    }

    pub(crate) fn evaluate_node(&self, node: &Node) -> Result<bool, Doubt> {
        let value = || view::of_node(node, self.annotation_keys());
        self.run("node", &node.meta.annotations, view::longest_list_of_node(node), value)
    }

    fn run(
        &self,
        variable: &str,
        annotations: &Annotations,
        longest_list: u64,
        value: impl FnOnce() -> Value,
    ) -> Result<bool, Doubt> {
        let withheld = |key: &&Text| annotations.get(key) == Some(Err(Withheld));
        if let Some(key) = self.annotation_keys().iter().find(withheld) {
            return Err(Doubt::Missing(Missing::Annotation(key.clone())));
        }
        let oversize = longest_list.div_ceil(ASSUMED_LIST_LENGTH);
        if self.0.cost.saturating_mul(oversize.saturating_pow(self.0.loop_depth)) > COST_LIMIT {
            return Err(Doubt::Expression(format!(
                "this {variable}'s lists put it over the cost limit"
            )));
        }
        let mut context = Context::with_env(ENVIRONMENT.clone().map_err(Doubt::Expression)?);
        context.add_variable_from_value(variable, value());
        if !self.0.patterns.is_empty() {
            let checked = Arc::clone(&self.0);
            let matches = move |text: Arc<String>, index: i64| {
                let pattern = usize::try_from(index).ok().and_then(|i| checked.patterns.get(i));
                pattern.is_some_and(|pattern| pattern.is_match(&text))
            };
            context
                .add_function(COMPILED_MATCHES, matches)
                .map_err(|error| Doubt::Expression(error.to_string()))?;
        }
        match context.resolve(&self.0.tree) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err(Doubt::Expression("it did not give true or false".into())),
            Err(error) => Err(Doubt::Expression(shorten(&error.to_string()))),
        }
    }
}
