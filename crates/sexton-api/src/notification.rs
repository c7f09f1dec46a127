//! The body of a notification. `docs/guides/notifications.md` has the formats.

use serde_json::{Value, json};
use sexton_core::notification::{Batch, Event, Format, Group, Notifier, Object};
use sexton_core::time::Time;

use crate::API_VERSION;

/// The strictest of the chats that take Slack's format refuses more than about 4,000 characters.
const LONGEST_TEXT: usize = 3500;
const MOST_NAMED: usize = 5;

pub fn body(notifier: &Notifier, batch: &Batch, now: Time) -> Value {
    match notifier.format {
        Format::Slack => {
            json!({"text": text(notifier, batch), "link_names": false, "unfurl_links": false, "unfurl_media": false})
        }
        Format::Json => json!({
            "apiVersion": API_VERSION,
            "kind": "Notification",
            "notifier": notifier.name,
            "cluster": notifier.cluster,
            "at": now.whole_seconds(),
            "groups": batch.groups,
            "omitted": batch.omitted,
        }),
    }
}

/// Whatever is not Sexton's own word goes between backticks, where no chat formats it or mentions anyone.
fn text(notifier: &Notifier, batch: &Batch) -> String {
    let cluster = notifier.cluster.as_ref().map(|it| format!(" in `{}`", literal(it)));
    let mut text = format!("*Sexton*{}", cluster.unwrap_or_default());
    let mut omitted = batch.omitted;
    for group in &batch.groups {
        let named = group.objects.iter().take(MOST_NAMED);
        // One line has all of a node's images.
        let more =
            if group.kind == "Image" { 0 } else { group.count.saturating_sub(named.len() as u64) };
        let lines = named.map(line).chain((more > 0).then(|| format!("and {more} more")));
        let heading = format!("\n{}", heading(group));
        let whole = format!("{heading}\n```\n{}\n```", lines.collect::<Vec<_>>().join("\n"));
        match [whole, heading].into_iter().find(|it| text.len() + it.len() <= LONGEST_TEXT) {
            Some(part) => text += &part,
            None => omitted += group.count,
        }
    }
    if omitted > 0 {
        format!("{text}\nAnd {omitted} more: see `sexton history` and `sexton status`.")
    } else {
        text
    }
}

fn heading(Group { event, kind, policy, rule, count, .. }: &Group) -> String {
    let noun = match kind.as_str() {
        "Pod" => "pod",
        "Node" => "node",
        "Image" => "image",
        _ => "workload",
    };
    let things = format!("{count} {noun}{}", if *count == 1 { "" } else { "s" });
    let what = match event {
        Event::Removed => format!("Removed {things}"),
        Event::DrainStuck => format!("Stuck draining {things}"),
        Event::DrainUndone => format!("Undid the drain of {things}"),
        Event::BreakerTripped => format!("Stopped, to be safe, at {things}"),
    };
    format!("{what}: policy `{}`, rule `{}`", literal(policy), literal(rule))
}

fn line(Object { namespace, name, message, .. }: &Object) -> String {
    let namespace = namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
    literal(&format!("{namespace}{name}: {message}"))
}

/// Slack reads `<!channel>` and links even between backticks, and a backtick would end them.
fn literal(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let steers = |it: char| {
        it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    escaped.replace('`', "'").replace(steers, " ")
}
