import { X } from 'lucide-react';
import { type ReactNode, useCallback, useEffect, useId, useRef, useState } from 'react';

interface DialogProps {
  title: string;
  subtitle?: ReactNode;
  size?: 'narrow' | 'medium' | 'wide';
  onClose: () => void;
  children: ReactNode;
}

/** A modal dialog, open for as long as it is rendered. The browser traps the focus and gives it back. */
export function Dialog({ title, subtitle, size = 'medium', onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const close = useCallback(() => dialog.current?.close(), []);
  useEffect(() => {
    dialog.current?.showModal();
    // The back button changes the page underneath.
    window.addEventListener('hashchange', close);
    return () => window.removeEventListener('hashchange', close);
  }, [close]);
  return (
    <dialog ref={dialog} className={`dialog ${size}`} aria-labelledby={titleId} closedby="any" onClose={onClose}>
      <header>
        <div>
          <h2 id={titleId}>{title}</h2>
          {subtitle && <div className="muted">{subtitle}</div>}
        </div>
        <button type="button" className="button quiet" aria-label="Close" onClick={close}>
          <X />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface DialogButtonProps extends Omit<DialogProps, 'onClose' | 'children'> {
  label: ReactNode;
  disabled?: boolean;
  children: (close: () => void) => ReactNode;
}

export function DialogButton({ label, disabled, children, ...dialog }: DialogButtonProps): ReactNode {
  const [open, setOpen] = useState(false);
  const close = (): void => setOpen(false);
  return (
    <>
      <button type="button" className="button" disabled={disabled} onClick={() => setOpen(true)}>
        {label}
      </button>
      {open && (
        <Dialog {...dialog} onClose={close}>
          {children(close)}
        </Dialog>
      )}
    </>
  );
}
