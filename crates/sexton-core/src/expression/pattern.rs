//! The patterns of `matches`. They run on the one engine whose time and memory follow from a
//! pattern's size, so that both can be counted beforehand.

use std::sync::OnceLock;

use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Compiler, Config, WhichCaptures};
use regex_syntax::ast::{self, Ast, ClassSetBinaryOp, ClassSetItem, Flag};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{Hir, HirKind};

use crate::work::Bound;

/// The least that any pattern counts for.
const SMALLEST: usize = 1 << 10;
/// What a Unicode class counts for, however small it ends up: its tables have to be merged.
const WIDE_CLASS: usize = 8 << 10;
/// The same for folding the case of one, which visits each character in it.
const FOLDED_CLASS: usize = 32 << 10;
/// The same for one that may have nearly all of Unicode.
const FOLDED_VAST_CLASS: usize = 256 << 10;
/// The work of trying one position of a pattern on one byte.
const WORK_PER_POSITION: u64 = 6;

#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) source: String,
    positions: u64,
    states: u64,
    /// Compiled again when it is first used, so that a policy which never runs holds little.
    engine: OnceLock<Option<PikeVM>>,
}

pub(super) enum PatternError {
    Unusable(String),
    TooLarge,
}

impl Pattern {
    /// Takes its compiled size from `room`, or as many bytes as would take as long to compile. It
    /// gives up as soon as there are none left.
    pub(super) fn new(source: &str, room: &mut usize) -> Result<Self, PatternError> {
        compile(source, room).map(|(pattern, _)| pattern)
    }

    pub(super) fn is_match(&self, text: &str) -> Option<bool> {
        let again = || compile(&self.source, &mut { usize::MAX }).ok().map(|(_, engine)| engine);
        let engine = self.engine.get_or_init(again).as_ref()?;
        Some(engine.is_match(&mut engine.create_cache(), text))
    }

    /// The work of matching so many bytes.
    pub(super) fn work(&self, length: Bound) -> Bound {
        length * self.positions.saturating_mul(WORK_PER_POSITION) + self.states + Bound::steps(4)
    }
}

fn compile(source: &str, room: &mut usize) -> Result<(Pattern, PikeVM), PatternError> {
    let unusable = |cause: &dyn ToString| PatternError::Unusable(cause.to_string());
    let tree = ast::parse::Parser::new().parse(source).map_err(|it| unusable(it.kind()))?;
    let Ok(least) = ast::visit(&tree, Classes::default());
    let all = std::mem::take(room);
    *room = all.checked_sub(least).ok_or(PatternError::TooLarge)?;
    let hir = Translator::new().translate(source, &tree).map_err(|it| unusable(it.kind()))?;
    let config = Config::new().nfa_size_limit(Some(all)).which_captures(WhichCaptures::None);
    *room = 0;
    let nfa = Compiler::new().configure(config).build_from_hir(&hir).map_err(|error| {
        if error.size_limit().is_some() { PatternError::TooLarge } else { unusable(&error) }
    })?;
    let pattern = Pattern {
        source: source.into(),
        positions: positions(&hir).saturating_add(1),
        states: nfa.states().len() as u64,
        engine: OnceLock::new(),
    };
    *room = all.checked_sub(nfa.memory_usage().max(least)).ok_or(PatternError::TooLarge)?;
    Ok((pattern, PikeVM::new_from_nfa(nfa).map_err(|it| unusable(&it))?))
}

/// In how many places a match can be under way at once.
fn positions(hir: &Hir) -> u64 {
    match hir.kind() {
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Capture(capture) => positions(&capture.sub),
        HirKind::Repetition(it) => {
            let copies = it.max.unwrap_or(it.min).max(1);
            positions(&it.sub).saturating_add(1).saturating_mul(copies.into())
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(positions).fold(0, u64::saturating_add)
        }
    }
}

/// Counts what is costly before any limit on size applies.
#[derive(Default)]
struct Classes {
    wide: usize,
    has_a_vast_one: bool,
    foldable: usize,
    ignores_case: bool,
}

impl ast::Visitor for Classes {
    type Output = usize;
    type Err = std::convert::Infallible;

    fn finish(self) -> Result<usize, Self::Err> {
        let folded = if self.ignores_case && self.wide > 0 { self.foldable } else { 0 };
        let each = if self.has_a_vast_one { FOLDED_VAST_CLASS } else { FOLDED_CLASS };
        Ok(SMALLEST + self.wide * WIDE_CLASS + folded * each)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        let flags = match node {
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        self.ignores_case |=
            flags.and_then(|it| it.flag_state(Flag::CaseInsensitive)) == Some(true);
        self.wide += usize::from(matches!(node, Ast::ClassUnicode(_) | Ast::ClassPerl(_)));
        self.has_a_vast_one |= matches!(node, Ast::ClassUnicode(_));
        self.foldable += usize::from(matches!(node, Ast::ClassUnicode(_) | Ast::ClassBracketed(_)));
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        let is_vast = match item {
            ClassSetItem::Unicode(_) => true,
            ClassSetItem::Perl(class) => class.negated,
            ClassSetItem::Range(range) => range.end.c > '\u{ffff}',
            ClassSetItem::Bracketed(class) => class.negated,
            ClassSetItem::Ascii(class) => class.negated,
            _ => false,
        };
        self.has_a_vast_one |= is_vast;
        self.wide += usize::from(match item {
            ClassSetItem::Perl(_) => true,
            ClassSetItem::Range(range) => !range.end.c.is_ascii(),
            _ => is_vast,
        });
        self.foldable +=
            usize::from(matches!(item, ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_)));
        Ok(())
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ClassSetBinaryOp) -> Result<(), Self::Err> {
        self.foldable += 2;
        Ok(())
    }
}
