//! A small shop on the Rust SDK.
//!
//! `shop URL outage` runs each workflow while the payment gateway is down, and exits.
//! `shop URL serve` works its queue until it is killed. Both print each side effect.

use std::time::Duration;

use dbos::{Config, DBOS, Enqueue, Error, QueueConflict, QueueOptions, StartOptions, StepOptions, step};
use serde::{Deserialize, Serialize};

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
enum ShopError {
    #[error("the gateway answered {status}")]
    GatewayDown { status: u16, host: String },
    #[error("{0}")]
    Declined(String),
    #[error("out of stock")]
    OutOfStock,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    key: String,
    quantity: u32,
}

type Outcome<T> = dbos::Result<T, ShopError>;

fn is_outage() -> bool {
    std::env::args().any(|word| word == "outage")
}

async fn effect(name: &str, key: &str) -> Outcome<String> {
    println!("EFFECT {name} {key}");
    Ok(format!("{name} {key}"))
}

async fn charge(key: &str) -> Outcome<String> {
    if is_outage() {
        return Err(ShopError::GatewayDown { status: 503, host: "pay.example".into() }.into());
    }
    effect("charge", key).await
}

async fn pause(milliseconds: u64) -> Outcome<()> {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    Ok(())
}

async fn checkout(order: Order) -> Outcome<u32> {
    step("reserve", || effect("reserve", &order.key)).await?;
    match order.quantity {
        0 => return Err(ShopError::Declined("an order needs an item".into()).into()),
        100.. => return Err(ShopError::OutOfStock.into()),
        _ => {}
    }
    step("charge", || charge(&order.key)).await?;
    Ok(order.quantity * 5)
}

async fn insisting(key: String) -> Outcome<String> {
    let options = StepOptions { max_attempts: 3, interval: Duration::from_millis(1), ..Default::default() };
    dbos::step_with("charge", options, || charge(&key)).await
}

async fn impatient((): ()) -> Outcome<()> {
    let options = StepOptions { timeout: Some(Duration::from_millis(20)), ..Default::default() };
    dbos::step_with("lookup", options, || pause(60_000)).await
}

/// Fails in its body after a race between two steps.
async fn hedging(key: String) -> Outcome<String> {
    let raced: Outcome<()> = dbos::select_step! {
        slow = step("ask_primary", || pause(60_000)) => slow?,
        quick = step("ask_mirror", || pause(1)) => quick?,
    };
    raced?;
    charge(&key).await
}

async fn approval((): ()) -> Outcome<Option<Order>> {
    dbos::set_event::<_, ShopError>("status", &"waiting").await?;
    dbos::recv(Some("answer"), DAY).await
}

async fn napping((): ()) -> Outcome<()> {
    dbos::sleep(DAY).await
}

fn named(id: &str) -> StartOptions<'_> {
    StartOptions { workflow_id: Some(id), ..Default::default() }
}

fn order(key: &str, quantity: u32) -> Order {
    Order { key: key.into(), quantity }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("give the database's URL")?;
    let dbos = DBOS::new(Config {
        app_version: Some("v1".into()),
        outcome_poll_interval: Some(Duration::from_millis(50)),
        ..Config::new("shop", url)
    });
    let checkout = dbos.register_workflow("checkout", checkout)?;
    let insisting = dbos.register_workflow("insisting", insisting)?;
    let impatient = dbos.register_workflow("impatient", impatient)?;
    let hedging = dbos.register_workflow("hedging", hedging)?;
    let approval = dbos.register_workflow("approval", approval)?;
    let napping = dbos.register_workflow("napping", napping)?;
    let total =
        dbos.register_workflow(
            "total",
            |prices: Vec<u32>| async move { Ok::<u32, Error>(prices.iter().sum()) },
        )?;
    let child = checkout.clone();
    let racing = dbos.register_workflow("racing", move |key: String| {
        let child = child.clone();
        async move {
            let only = child.start(order(&key, 1)).await?;
            dbos::select_workflow::<ShopError>(&[only.workflow_id()]).await?;
            only.result().await
        }
    })?;
    dbos.launch().await?;
    dbos.register_queue("payments", QueueOptions::default(), QueueConflict::UpdateIfLatestVersion).await?;
    if !is_outage() {
        tokio::time::sleep(DAY).await;
        return Ok(());
    }

    approval.start_with((), named("approval-1")).await?;
    napping.start_with((), named("napping-1")).await?;
    for (id, quantity) in [("order-1", 1), ("order-2", 2), ("order-3", 0), ("order-4", 100)] {
        let queued = StartOptions { queue: Some(Enqueue::new("payments")), ..named(id) };
        let _ = checkout.start_with(order(id, quantity), queued).await?.result().await;
    }
    let _ = insisting.start_with("insisting-1".into(), named("insisting-1")).await?.result().await;
    let _ = impatient.start_with((), named("impatient-1")).await?.result().await;
    let _ = hedging.start_with("hedging-1".into(), named("hedging-1")).await?.result().await;
    let _ = racing.start_with("racing-1".into(), named("racing-1")).await?.result().await;
    total.start_with(vec![1, 2], named("total-1")).await?.result().await?;
    Ok(())
}
