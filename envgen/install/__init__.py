"""From a lock to an environment: `envgen sync`, and the wheelhouse for machines with no network."""
