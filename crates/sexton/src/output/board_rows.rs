//! The rows of the dashboard's lists. Replicas have the same to say, so their rows share that.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Serialize;
use sexton_core::forecast::Arrival;
use sexton_core::history::{Kind, Removal};
use sexton_core::model::{Node, Pod};
use sexton_core::text::Text;
use sexton_core::time::Time;
use sexton_core::verdict::{Held, VerdictKind};

use super::entry::JudgementEntry;

#[derive(Serialize)]
pub(super) struct Row {
    namespace: Option<Text>,
    name: Text,
    uid: Text,
    #[serde(skip)]
    node: Option<Text>,
    /// When it can go at the earliest, or when it went.
    pub(super) at: Option<Time>,
    #[serde(flatten)]
    pub(super) says: Rc<Statement>,
    /// All of that which a filter looks at, in lower case.
    #[serde(skip)]
    words: Text,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Statement {
    kind: Kind,
    policy: String,
    rule: String,
    action: String,
    pub(super) dry_run: bool,
    /// Its verdict or, if it has gone, its outcome.
    #[serde(rename = "verdict")]
    pub(super) label: &'static str,
    #[serde(skip)]
    pub(super) verdict: Option<VerdictKind>,
    pub(super) reason: &'static str,
    message: String,
    /// What will hold it once it is due.
    then: Option<Held>,
    /// What other policies make of it.
    also: Vec<Other>,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
struct Other {
    policy: String,
    rule: String,
    action: String,
    dry_run: bool,
    verdict: VerdictKind,
    reason: &'static str,
    at: Option<Time>,
}

impl From<JudgementEntry<'_>> for Other {
    fn from(
        JudgementEntry { policy, rule, action, dry_run, verdict, reason, not_before, .. }: JudgementEntry<'_>,
    ) -> Self {
        Self {
            policy: policy.into(),
            rule: rule.into(),
            action,
            dry_run,
            verdict,
            reason,
            at: not_before,
        }
    }
}

impl Statement {
    /// It leads with the judgement that takes the object first, or else with the first of `entries`. Also gives that one's time.
    fn new(
        kind: Kind,
        mut entries: Vec<JudgementEntry<'_>>,
        arrival: Option<&Arrival>,
    ) -> (Self, Option<Time>) {
        let is_followed = |it: &JudgementEntry<'_>| {
            arrival.is_some_and(|own| own.policy == it.policy && own.policy_kind == it.policy_kind)
        };
        let entry = entries.remove(entries.iter().position(is_followed).unwrap_or(0));
        let JudgementEntry {
            policy,
            rule,
            action,
            dry_run,
            verdict,
            reason,
            message,
            not_before,
            then,
            ..
        } = entry;
        let ahead =
            arrival.filter(|_| verdict == VerdictKind::Wait).and_then(|it| it.held.as_ref());
        let statement = Self {
            kind,
            policy: policy.into(),
            rule: rule.into(),
            action,
            dry_run,
            label: verdict.into(),
            verdict: Some(verdict),
            reason,
            message,
            then: then.or(ahead).cloned(),
            also: entries.into_iter().map(Other::from).collect(),
        };
        (statement, arrival.map_or(not_before, |it| it.earliest))
    }

    fn words(&self) -> Text {
        let Self { kind, policy, rule, action, label, reason, message, .. } = self;
        let own = format!("{kind:?} {policy}/{rule} {action} {label} {reason} {message}");
        let others = self.also.iter().map(|it| {
            format!(" {}/{} {} {} {}", it.policy, it.rule, it.action, it.verdict, it.reason)
        });
        let then = self.then.iter().map(|it| format!(" {} {}", it.reason, it.message));
        let is_dry = self.dry_run || self.also.iter().any(|it| it.dry_run);
        let all =
            [own].into_iter().chain(others).chain(then).chain(is_dry.then(|| " dry run".into()));
        all.collect::<String>().to_lowercase().into()
    }
}

/// Makes rows. It has each statement so far, with its words.
#[derive(Default)]
pub(super) struct Rows(HashMap<Rc<Statement>, Text>);

impl Rows {
    fn row(
        &mut self,
        (namespace, name, uid): (Option<&Text>, &Text, &Text),
        node: Option<&Text>,
        (statement, at): (Statement, Option<Time>),
    ) -> Row {
        let known =
            self.0.get_key_value(&statement).map(|(says, words)| (Rc::clone(says), words.clone()));
        let (says, words) = known.unwrap_or_else(|| {
            let (words, says) = (statement.words(), Rc::new(statement));
            self.0.insert(Rc::clone(&says), words.clone());
            (says, words)
        });
        Row {
            namespace: namespace.cloned(),
            name: name.clone(),
            uid: uid.clone(),
            node: node.cloned(),
            at,
            says,
            words,
        }
    }

    pub(super) fn of_a_pod(
        &mut self,
        pod: &Pod,
        entries: Vec<JudgementEntry<'_>>,
        arrival: Option<&Arrival>,
    ) -> Row {
        self.row(
            (Some(&pod.namespace), &pod.name, &pod.uid),
            pod.node.as_ref(),
            Statement::new(Kind::Pod, entries, arrival),
        )
    }

    pub(super) fn of_a_node(
        &mut self,
        node: &Node,
        entries: Vec<JudgementEntry<'_>>,
        arrival: Option<&Arrival>,
    ) -> Row {
        self.row(
            (None, &node.meta.name, &node.uid),
            None,
            Statement::new(Kind::Node, entries, arrival),
        )
    }

    pub(super) fn of_a_removal(&mut self, it: &Removal) -> Row {
        let statement = Statement {
            kind: it.kind,
            policy: it.policy.to_string(),
            rule: it.rule.to_string(),
            action: it.action.to_string(),
            dry_run: false,
            verdict: None,
            label: if it.outcome == "Removed" { "Removed" } else { "Unknown" },
            reason: "",
            message: it.message.to_string(),
            then: None,
            also: Vec::new(),
        };
        self.row(
            (it.namespace.as_ref(), &it.name, &it.uid),
            it.node.as_ref(),
            (statement, Some(it.at)),
        )
    }
}

impl Row {
    /// Whether a filter of these words, which are in lower case, takes it.
    pub(super) fn has_all(&self, words: &[String]) -> bool {
        let own = || {
            let [namespace, node] =
                [&self.namespace, &self.node].map(|it| it.as_deref().unwrap_or_default());
            format!("{namespace}/{} {node}", self.name).to_lowercase()
        };
        words.iter().all(|word| self.words.contains(word) || own().contains(word))
    }

    /// Whether a dry run would remove it now.
    pub(super) fn is_rehearsed(&self) -> bool {
        let Statement { dry_run, verdict, also, .. } = &*self.says;
        *dry_run && *verdict == Some(VerdictKind::Remove)
            || also.iter().any(|it| it.dry_run && it.verdict == VerdictKind::Remove)
    }
}
