import { Plus, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Popover } from '../../ui/popover.tsx';

export function Remove({ label, onClick }: { label: string; onClick: () => void }): ReactNode {
  return (
    <button type="button" className="remove" aria-label={`Remove ${label}`} onClick={onClick}>
      <X />
    </button>
  );
}

interface OpenerProps {
  label: string;
  children: (close: () => void) => ReactNode;
}

/** A chip's text, which opens the form that made it. */
export function Editable({ label, text, children }: OpenerProps & { text: ReactNode }): ReactNode {
  const trigger = (
    <button type="button" className="clip">
      {text}
    </button>
  );
  return (
    <Popover label={label} trigger={trigger}>
      {children}
    </Popover>
  );
}

export function AddChip({ label, children }: OpenerProps): ReactNode {
  const trigger = (
    <button type="button" className="chip add" aria-label={`Add ${label.charAt(0).toLowerCase()}${label.slice(1)}`}>
      <Plus aria-hidden />
      {label}
    </button>
  );
  return (
    <Popover label={label} trigger={trigger}>
      {children}
    </Popover>
  );
}
