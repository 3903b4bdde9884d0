"""`mjjax bench`: checks that the devices compute rightly, and times them."""
