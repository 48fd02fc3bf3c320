"""The tabs beside the steps. `details.TABS` lists them."""
