//! The load-time checker. The `cel` crate has none, and without one a misspelt field under `!has`
//! or a number compared with a string would quietly match every pod.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators as op};

use super::pattern::{Pattern, PatternError};
use super::shape::{Object, Type};
use super::{COMPILED_MATCHES, Checked, PATTERN_BYTES};
use crate::text::{Text, did_you_mean, shorten};

/// Bounds the evaluator's stack: a long chain of operators is deep without any brackets.
const DEEPEST_TREE: usize = 64;

const FUNCTIONS: [&str; 14] = [
    "contains",
    "endsWith",
    "hasValue",
    "indexOf",
    "int",
    "lowerAscii",
    "matches",
    "orValue",
    "size",
    "startsWith",
    "string",
    "substring",
    "trim",
    "upperAscii",
];

/// Its patterns may take `room` bytes between them.
pub(super) fn check(
    mut tree: IdedExpr,
    subject: Object,
    room: &mut usize,
) -> Result<Checked, String> {
    let mut checker = Checker {
        variables: vec![(subject.variable().0.into(), Type::Object(subject))],
        subject,
        room: *room,
        ..Checker::default()
    };
    let found = checker.type_of(&mut tree);
    *room = checker.room;
    match found? {
        Type::Bool => {}
        other => return Err(format!("the expression gives {other}, not true or false")),
    }
    let Checker { patterns, mut annotation_keys, fields, .. } = checker;
    annotation_keys.sort_unstable();
    annotation_keys.dedup();
    Ok(Checked { tree, patterns, annotation_keys, fields })
}

#[derive(Default)]
struct Checker {
    subject: Object,
    variables: Vec<(String, Type)>,
    patterns: Vec<Pattern>,
    room: usize,
    annotation_keys: Vec<Text>,
    fields: BTreeSet<&'static str>,
    depth: usize,
}

impl Checker {
    fn type_of(&mut self, node: &mut IdedExpr) -> Result<Type, String> {
        self.depth += 1;
        if self.depth > DEEPEST_TREE {
            return Err(format!("the expression is more than {DEEPEST_TREE} operations deep"));
        }
        let found = match &mut node.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Type::Bool,
            Expr::Literal(LiteralValue::String(_)) => Type::Text,
            Expr::Literal(
                LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_),
            ) => Type::Number,
            Expr::Literal(LiteralValue::Null) => {
                let (subject, _) = self.subject.variable();
                return Err(format!("nothing in a {subject} is null: test for a field with has()"));
            }
            Expr::Ident(name) => self.variable(name)?,
            Expr::Select(select) => {
                let operand = self.type_of(&mut select.operand)?;
                let field = self.field(&operand, &select.field)?;
                if select.test { Type::Bool } else { field }
            }
            Expr::List(list) => self.list(&mut list.elements)?,
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            _ => return Err("maps, messages and bytes cannot be written in an expression".into()),
        };
        self.depth -= 1;
        Ok(found)
    }

    fn variable(&self, name: &str) -> Result<Type, String> {
        let found = self.variables.iter().rev().find(|(known, _)| known == name);
        found.map(|(_, of)| of.clone()).ok_or_else(|| {
            let (variable, example) = self.subject.variable();
            format!(
                "there is no variable `{}`: start from `{variable}`, as in {example}",
                shorten(name)
            )
        })
    }

    fn field(&mut self, of: &Type, name: &str) -> Result<Type, String> {
        match of {
            Type::Optional(inner) => self.field(inner, name).map(optional),
            Type::Labels => Ok(Type::Text),
            Type::Annotations => {
                self.annotation_keys.push(name.into());
                Ok(Type::Text)
            }
            Type::Object(object) => {
                let fields = object.fields();
                let names = || fields.iter().map(|(name, _)| *name);
                let found = fields.iter().find(|(known, _)| *known == name);
                self.fields.extend(found.map(|(name, _)| *name));
                found.map(|(_, of)| of.clone()).ok_or_else(|| {
                    let hint = did_you_mean(name, names()).map_or_else(
                        || format!("it can see: {}", names().collect::<Vec<_>>().join(", ")),
                        |near| format!("did you mean `{near}`?"),
                    );
                    format!("an expression cannot see a field `{}` here; {hint}", shorten(name))
                })
            }
            other => Err(format!("{other} has no field `{}`", shorten(name))),
        }
    }

    fn list(&mut self, elements: &mut [IdedExpr]) -> Result<Type, String> {
        let mut element_type = None;
        for element in elements.iter_mut() {
            // A computed element could be looped over and grown again, without bound.
            if !matches!(element.expr, Expr::Literal(_) | Expr::Ident(_) | Expr::Select(_)) {
                return Err(
                    "a list may hold only constants and fields, and map() is not available".into(),
                );
            }
            let found = self.type_of(element)?;
            if element_type.replace(found.clone()).is_some_and(|earlier| earlier != found) {
                return Err("a list's elements must all have one type".into());
            }
        }
        Ok(Type::List(element_type.map(Box::new)))
    }

    fn comprehension(&mut self, the_loop: &mut ComprehensionExpr) -> Result<Type, String> {
        let element = match self.type_of(&mut the_loop.iter_range)? {
            Type::List(Some(element)) => *element,
            Type::Labels => Type::Text,
            Type::Annotations => return Err(ANNOTATIONS_BY_KEY.into()),
            other => return Err(format!("there is nothing to loop over in {other}")),
        };
        let start = self.type_of(&mut the_loop.accu_init)?;
        self.variables.push((the_loop.accu_var.clone(), start));
        self.variables.push((the_loop.iter_var.clone(), element));
        self.type_of(&mut the_loop.loop_cond)?;
        let total = self.type_of(&mut the_loop.loop_step)?;
        self.variables.truncate(self.variables.len() - 2);

        self.variables.push((the_loop.accu_var.clone(), total));
        let result = self.type_of(&mut the_loop.result);
        self.variables.pop();
        result
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Type, String> {
        let operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        let types = operands.map(|operand| self.type_of(operand)).collect::<Result<Vec<_>, _>>()?;
        let constant = |operand: Option<&IdedExpr>| match &operand?.expr {
            Expr::Literal(LiteralValue::String(text)) => Some(text.inner().to_owned()),
            _ => None,
        };
        let (first, last) = (constant(call.args.first()), constant(call.args.last()));
        match (call.func_name.as_str(), types.as_slice()) {
            (op::OPT_SELECT, [of, _]) => self.field(of, &last.unwrap_or_default()).map(optional),
            (name @ (op::INDEX | op::OPT_INDEX), [of @ Type::Annotations, Type::Text]) => {
                let value = self.field(of, &last.ok_or(ANNOTATIONS_BY_KEY)?)?;
                Ok(if name == op::INDEX { value } else { optional(value) })
            }
            (op::IN, [Type::Text, of @ Type::Annotations]) => {
                self.field(of, &first.ok_or(ANNOTATIONS_BY_KEY)?).map(|_| Type::Bool)
            }
            ("matches", [Type::Text, Type::Text]) => {
                let pattern = last.ok_or("the pattern of matches() must be a constant")?;
                self.compile_matches(call, &pattern).map(|()| Type::Bool)
            }
            (name, _) if types.contains(&Type::Annotations) && name != op::CONDITIONAL => {
                Err(ANNOTATIONS_BY_KEY.into())
            }
            (name, types) => {
                result_of(name, call.target.is_some(), types).ok_or_else(|| mismatch(name, types))
            }
        }
    }

    fn compile_matches(&mut self, call: &mut CallExpr, pattern: &str) -> Result<(), String> {
        let compiled = Pattern::new(pattern, &mut self.room).map_err(|error| {
            let cause = match error {
                PatternError::Unusable(cause) => cause,
                PatternError::TooLarge => format!(
                    "the limit for all patterns together is {} KiB when compiled; write [a-z0-9] for \\w",
                    PATTERN_BYTES >> 10
                ),
            };
            format!("{:?} is not a usable pattern: {cause}", shorten(pattern))
        })?;
        let index = i64::try_from(self.patterns.len()).map_err(|error| error.to_string())?;
        self.patterns.push(compiled);
        if let Some(pattern) = call.args.last_mut() {
            pattern.expr = Expr::Literal(LiteralValue::Int(index.into()));
        }
        if let Some(text) = call.target.take() {
            call.args.insert(0, *text);
        }
        call.func_name = COMPILED_MATCHES.into();
        Ok(())
    }
}

const ANNOTATIONS_BY_KEY: &str =
    "annotations are read by a constant key, as in pod.metadata.annotations['team']";

fn optional(of: Type) -> Type {
    if matches!(of, Type::Optional(_)) { of } else { Type::Optional(Box::new(of)) }
}

fn result_of(name: &str, is_method: bool, operands: &[Type]) -> Option<Type> {
    use Type::{Bool, Labels, List, Number, Optional, Text};
    let is_comparison =
        [op::LESS, op::LESS_EQUALS, op::GREATER, op::GREATER_EQUALS].contains(&name);
    Some(match (name, is_method, operands) {
        (op::LOGICAL_AND | op::LOGICAL_OR, _, [Bool, Bool])
        | (op::LOGICAL_NOT | op::NOT_STRICTLY_FALSE, _, [Bool])
        | (op::IN, _, [Text, Labels])
        | ("contains" | "startsWith" | "endsWith", true, [Text, Text])
        | ("hasValue", true, [Optional(_)]) => Bool,
        (_, _, [Number, Number] | [Text, Text]) if is_comparison => Bool,
        (op::EQUALS | op::NOT_EQUALS, _, [a, b]) => a.join(b).map(|_| Bool)?,
        (op::IN, _, [item, List(Some(element))]) => item.join(element).map(|_| Bool)?,
        (op::CONDITIONAL, _, [Bool, a, b]) | (op::ADD, _, [a @ List(_), b @ List(_)]) => {
            a.join(b)?
        }
        (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO, _, [Number, Number])
        | (op::NEGATE, _, [Number])
        | ("size", _, [Text | List(_) | Labels])
        | ("int", false, [Text | Number])
        | ("indexOf", true, [Text, Text]) => Number,
        (op::ADD, _, [Text, Text])
        | (op::INDEX, _, [Labels, Text])
        | ("string", false, [Text | Number | Bool])
        | ("lowerAscii" | "upperAscii" | "trim", true, [Text])
        | ("substring", true, [Text, Number] | [Text, Number, Number]) => Text,
        (op::INDEX, _, [List(Some(element)), Number]) => (**element).clone(),
        (op::OPT_INDEX, _, operands) => optional(result_of(op::INDEX, false, operands)?),
        ("orValue", true, [Optional(value), fallback]) => value.join(fallback)?,
        _ => return None,
    })
}

fn mismatch(name: &str, operands: &[Type]) -> String {
    let is_operator = name.starts_with(['_', '!', '-', '@']);
    if !is_operator && !FUNCTIONS.contains(&name) {
        return match did_you_mean(name, FUNCTIONS) {
            Some(near) => {
                format!("there is no function `{}`; did you mean `{near}`?", shorten(name))
            }
            None => format!(
                "there is no function `{}`; there are: {}",
                shorten(name),
                FUNCTIONS.join(", ")
            ),
        };
    }
    let operands: Vec<_> = operands.iter().map(ToString::to_string).collect();
    format!("`{}` does not work on {}", name.replace(['_', '@'], ""), operands.join(" and "))
}
