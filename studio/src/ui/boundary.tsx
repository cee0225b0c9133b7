import { Component, type ReactNode, Suspense } from 'react';
import { Failure, Loading } from './states.tsx';

interface Caught {
  readonly error?: Error;
}

/** Waits for a part that loads lazily. Loading fails after an upgrade renames the files, and a reload cures that. */
export class Boundary extends Component<{ children: ReactNode }, Caught> {
  override state: Caught = {};

  static getDerivedStateFromError(error: Error): Caught {
    return { error };
  }

  override render(): ReactNode {
    if (this.state.error) return <Failure error={this.state.error} retry={() => location.reload()} />;
    return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
  }
}
